#include "client/c/lifeline.h"

#include "proto/endpoint.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

void rc_lifeline_close(rc_lifeline *lifeline) {
    if (lifeline->fd >= 0)
        close(lifeline->fd);
    *lifeline = (rc_lifeline){.fd = -1};
}

static bool await_token(rc_lifeline *lifeline, const char *endpoint, rc_waiter *waiter,
                        rc_error *error) {
    struct pollfd input = {lifeline->fd, POLLIN, 0};
    for (;;) {
        int64_t start = rc_now_ms();
        if (poll(&input, 1, rc_waiter_slice(waiter, RC_WAIT_SLICE_MS)) > 0)
            break;
        if (!rc_waiter_count_silence(waiter, start, "no answer from the daemon at", endpoint,
                                     error))
            return false;
    }
    /* Without a token, the daemon was just stopping. */
    if (read(lifeline->fd, &lifeline->token, sizeof lifeline->token) != sizeof lifeline->token)
        rc_lifeline_close(lifeline);
    return true;
}

static bool dial(rc_lifeline *lifeline, const char *endpoint, const char *suffix) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s%s", rc_endpoint_path(endpoint), suffix);
    lifeline->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return lifeline->fd >= 0 &&
           connect(lifeline->fd, (struct sockaddr *)&address, sizeof address) == 0;
}

bool rc_is_listening(const char *endpoint) {
    rc_lifeline probe;
    bool is_listening = dial(&probe, endpoint, "");
    rc_lifeline_close(&probe);
    return is_listening;
}

bool rc_lifeline_connect(rc_lifeline *lifeline, const char *endpoint, rc_waiter *waiter,
                         rc_error *error) {
    if (lifeline->fd >= 0)
        return lifeline->token || await_token(lifeline, endpoint, waiter, error);
    if (dial(lifeline, endpoint, RC_LIFELINE_SUFFIX))
        return await_token(lifeline, endpoint, waiter, error);
    int cause = errno;
    rc_lifeline_close(lifeline);
    return cause == ENOENT || cause == ECONNREFUSED || cause == EAGAIN ||
           rc_fail(error, rc_status_of_errno(cause), "cannot connect to %s: %s", endpoint,
                   strerror(cause));
}

bool rc_lifeline_take_fd(const rc_lifeline *lifeline, int *fd, rc_error *error) {
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } control = {0};
    char mark;
    struct iovec bytes = {&mark, 1};
    struct msghdr message = {.msg_iov = &bytes,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    if (recvmsg(lifeline->fd, &message, MSG_CMSG_CLOEXEC) != 1 ||
        message.msg_controllen < CMSG_LEN(sizeof *fd) || control.header.cmsg_type != SCM_RIGHTS)
        return rc_fail(error, RC_ERROR_RESOURCE,
                       "the daemon's slots did not arrive; is this process out of descriptors?");
    memcpy(fd, CMSG_DATA(&control.header), sizeof *fd);
    return true;
}

bool rc_lifeline_has_ended(const rc_lifeline *lifeline) {
    struct pollfd end = {lifeline->fd, POLLRDHUP, 0};
    return lifeline->fd >= 0 && poll(&end, 1, 0) > 0;
}
