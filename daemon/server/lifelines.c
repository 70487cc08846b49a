#include "daemon/server/lifelines.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct lifeline {
    rc_connection connection;
    uint64_t token; /* the client quotes it in OPEN */
} lifeline;

static void on_readable(uv_poll_t *handle, int status, int events) {
    (void)events;
    lifeline *line = handle->data;
    char ignored[64];
    ssize_t size = status == 0 ? read(line->connection.fd, ignored, sizeof ignored) : 0;
    if (size > 0 || (size < 0 && errno == EAGAIN))
        return;
    rc_lifelines *lifelines = (rc_lifelines *)line->connection.group;
    rc_connection_hang_up(&line->connection);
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

static void on_arrival(rc_connection *connection) {
    lifeline *line = (lifeline *)connection;
    rc_lifelines *lifelines = (rc_lifelines *)connection->group;
    bool ok = getrandom(&line->token, sizeof line->token, 0) == sizeof line->token;
    line->token |= 1; /* 0 stands for no lifeline */
    if (ok && send_with_fd(connection->fd, &line->token, sizeof line->token, -1) &&
        uv_poll_start(&connection->poll, UV_READABLE, on_readable) == 0)
        lifelines->on_change(lifelines->context, line->token, false);
    else
        rc_connection_hang_up(connection);
}

bool rc_lifelines_open(rc_lifelines *lifelines, uv_loop_t *loop, const char *endpoint,
                       rc_lifeline_callback *on_change, void *context, rc_error *error) {
    static const rc_connection_kind kind = {.size = sizeof(lifeline), .on_arrival = on_arrival};
    *lifelines = (rc_lifelines){.on_change = on_change, .context = context};
    char beside[RC_ENDPOINT_SIZE];
    snprintf(beside, sizeof beside, "%s" RC_LIFELINE_SUFFIX, endpoint);
    return rc_connections_open(&lifelines->connections, loop, beside, &kind, error);
}

int rc_lifelines_find(const rc_lifelines *lifelines, uint64_t token) {
    for (const rc_connection *connection = lifelines->connections.first; connection;
         connection = connection->next)
        if (((const lifeline *)connection)->token == token)
            return connection->fd;
    return -1;
}

bool rc_lifelines_send_fd(rc_lifelines *lifelines, uint64_t token, int fd, rc_error *error) {
    int line = rc_lifelines_find(lifelines, token);
    return (line >= 0 && send_with_fd(line, "m", 1, fd)) ||
           rc_fail(error, RC_ERROR_CONNECTION, "cannot pass the slots to the client: %s",
                   line >= 0 ? strerror(errno) : "its lifeline has ended");
}
