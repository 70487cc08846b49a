#include "daemon/server/lifelines.h"

#include "daemon/server/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

/* So many loaders at a time may use spare descriptors, to be told that there is no room. */
enum { MOST_REFUSED = 4, PAUSE_MS = 10 };

typedef struct rc_accepted_lifeline {
    uv_poll_t poll; /* its data is the rc_lifelines */
    int fd;
    uint64_t token; /* the client quotes it in OPEN */
    bool is_claimed;
    struct rc_accepted_lifeline *next;
} lifeline;

static void on_closed(uv_handle_t *handle) {
    free(handle);
}

static void hang_up(rc_lifelines *lifelines, lifeline *line) {
    lifeline **link = &lifelines->first;
    while (*link != line)
        link = &(*link)->next;
    *link = line->next;
    lifelines->unclaimed -= !line->is_claimed;
    uv_close((uv_handle_t *)&line->poll, on_closed);
    close(line->fd);
}

static void on_readable(uv_poll_t *handle, int status, int events) {
    (void)events;
    lifeline *line = (lifeline *)handle;
    char ignored[64];
    ssize_t size = status == 0 ? read(line->fd, ignored, sizeof ignored) : 0;
    if (size > 0 || (size < 0 && errno == EAGAIN))
        return;
    rc_lifelines *lifelines = handle->data;
    hang_up(lifelines, line);
    lifelines->on_change(lifelines->context, line->token, true);
}

/* A few bytes into a socket that is otherwise silent, so it never has to wait. */
static bool send_with_fd(int socket, const void *data, size_t size, int fd) {
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } control = {.header = {.cmsg_len = CMSG_LEN(sizeof fd),
                            .cmsg_level = SOL_SOCKET,
                            .cmsg_type = SCM_RIGHTS}};
    memset(control.space + sizeof control.header, 0, sizeof control - sizeof control.header);
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct iovec bytes = {(void *)data, size};
    struct msghdr message = {.msg_iov = &bytes,
                             .msg_iovlen = 1,
                             .msg_control = fd < 0 ? NULL : &control,
                             .msg_controllen = fd < 0 ? 0 : sizeof control};
    return sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) == (ssize_t)size;
}

static bool accept_one(rc_lifelines *lifelines) {
    int fd = accept4(lifelines->listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0)
        return false;
    lifeline *line = calloc(1, sizeof *line);
    if (!line || getrandom(&line->token, sizeof line->token, 0) != sizeof line->token ||
        uv_poll_init(lifelines->poll.loop, &line->poll, fd) != 0) {
        free(line);
        close(fd);
        return false;
    }
    line->poll.data = lifelines;
    line->fd = fd;
    line->token |= 1; /* 0 stands for no lifeline */
    line->next = lifelines->first;
    lifelines->first = line;
    lifelines->unclaimed++;
    if (send_with_fd(fd, &line->token, sizeof line->token, -1) &&
        uv_poll_start(&line->poll, UV_READABLE, on_readable) == 0)
        lifelines->on_change(lifelines->context, line->token, false);
    else
        hang_up(lifelines, line);
    return true;
}

/* A loader takes three: its lifeline, its ZeroMQ connection and its slots. */
static bool has_room(const rc_lifelines *lifelines) {
    unsigned spare = lifelines->unclaimed < MOST_REFUSED ? 0 : RC_SPARE_DESCRIPTORS;
    return rc_descriptors_check(spare + 2 * lifelines->unclaimed + 3, NULL);
}

static void on_pause_over(uv_timer_t *handle);

static void on_pending(uv_poll_t *handle, int status, int events) {
    (void)status, (void)events;
    rc_lifelines *lifelines = handle->data;
    if (has_room(lifelines) && accept_one(lifelines))
        return;
    uv_poll_stop(handle);
    uv_timer_start(&lifelines->pause, on_pause_over, PAUSE_MS, 0);
}

static void on_pause_over(uv_timer_t *handle) {
    uv_poll_start(&((rc_lifelines *)handle->data)->poll, UV_READABLE, on_pending);
}

bool rc_lifelines_open(rc_lifelines *lifelines, uv_loop_t *loop, const char *endpoint,
                       rc_lifeline_callback *on_change, void *context, rc_error *error) {
    char beside[RC_ENDPOINT_SIZE];
    snprintf(beside, sizeof beside, "%s" RC_LIFELINE_SUFFIX, endpoint);
    if (!rc_listener_open(&lifelines->listener, beside, error))
        return false;
    int fault = uv_poll_init(loop, &lifelines->poll, lifelines->listener.fd);
    if (fault) {
        rc_listener_withdraw(&lifelines->listener);
        close(lifelines->listener.fd);
        return rc_fail(error, RC_ERROR_RESOURCE, "cannot poll: %s", uv_strerror(fault));
    }
    uv_timer_init(loop, &lifelines->pause);
    lifelines->poll.data = lifelines->pause.data = lifelines;
    lifelines->on_change = on_change;
    lifelines->context = context;
    uv_poll_start(&lifelines->poll, UV_READABLE, on_pending);
    return true;
}

void rc_lifelines_close(rc_lifelines *lifelines) {
    if (!lifelines->on_change)
        return;
    rc_listener_withdraw(&lifelines->listener);
    uv_close((uv_handle_t *)&lifelines->poll, NULL);
    uv_close((uv_handle_t *)&lifelines->pause, NULL);
    close(lifelines->listener.fd);
    while (lifelines->first)
        hang_up(lifelines, lifelines->first);
}

bool rc_lifelines_restore(rc_lifelines *lifelines, rc_error *error) {
    rc_listener *listener = &lifelines->listener;
    int polled = listener->fd;
    if (rc_listener_is_in_place(listener))
        return true;
    if (!rc_listener_reopen(listener, error))
        return false;
    /* The handle is tied to its descriptor's number. */
    uv_poll_stop(&lifelines->poll);
    dup3(listener->fd, polled, O_CLOEXEC);
    close(listener->fd);
    listener->fd = polled;
    uv_poll_start(&lifelines->poll, UV_READABLE, on_pending);
    return true;
}

static lifeline *find(const rc_lifelines *lifelines, uint64_t token) {
    lifeline *line = lifelines->first;
    while (line && line->token != token)
        line = line->next;
    return line;
}

bool rc_lifelines_claim(rc_lifelines *lifelines, uint64_t token) {
    lifeline *line = find(lifelines, token);
    if (!line)
        return false;
    lifelines->unclaimed -= !line->is_claimed;
    return line->is_claimed = true;
}

bool rc_lifelines_send_fd(rc_lifelines *lifelines, uint64_t token, int fd, rc_error *error) {
    const lifeline *line = find(lifelines, token);
    return (line && send_with_fd(line->fd, "m", 1, fd)) ||
           rc_fail(error, RC_ERROR_CONNECTION, "cannot pass the slots to the client: %s",
                   line ? strerror(errno) : "its lifeline has ended");
}
