#include "daemon/server/lifelines.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>

typedef struct rc_lifeline {
    uv_pipe_t pipe;
    uint64_t token; /* the client quotes it in OPEN */
    rc_lifelines *owner;
    struct rc_lifeline *next;
    char ignored[64];
} lifeline;

static void on_closed(uv_handle_t *handle) {
    free(handle->data);
}

static void cut(lifeline *line) {
    lifeline **link = &line->owner->first;
    while (*link != line)
        link = &(*link)->next;
    *link = line->next;
    uv_close((uv_handle_t *)&line->pipe, on_closed);
}

static void on_allocate(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
    (void)suggested;
    lifeline *line = handle->data;
    *buffer = uv_buf_init(line->ignored, sizeof line->ignored);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
    (void)buffer;
    lifeline *line = stream->data;
    if (size >= 0)
        return;
    cut(line);
    line->owner->on_change(line->owner->context, line->token, true);
}

/* A few bytes into a socket that is otherwise silent, so it never has to wait. */
static bool send_with_fd(lifeline *line, const void *data, size_t size, int fd) {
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
    uv_os_fd_t socket;
    return uv_fileno((uv_handle_t *)&line->pipe, &socket) == 0 &&
           sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) == (ssize_t)size;
}

static void on_connection(uv_stream_t *listener, int status) {
    rc_lifelines *lifelines = listener->data;
    lifeline *line = status == 0 ? calloc(1, sizeof *line) : NULL;
    if (!line)
        return;
    uv_pipe_init(listener->loop, &line->pipe, 0);
    line->pipe.data = line;
    line->owner = lifelines;
    line->next = lifelines->first;
    lifelines->first = line;
    bool ok = uv_accept(listener, (uv_stream_t *)&line->pipe) == 0 &&
              getrandom(&line->token, sizeof line->token, 0) == sizeof line->token;
    line->token |= 1; /* 0 stands for no lifeline */
    if (ok && send_with_fd(line, &line->token, sizeof line->token, -1) &&
        uv_read_start((uv_stream_t *)&line->pipe, on_allocate, on_read) == 0)
        lifelines->on_change(lifelines->context, line->token, false);
    else
        cut(line);
}

bool rc_lifelines_open(rc_lifelines *lifelines, uv_loop_t *loop, const char *path,
                       rc_lifeline_callback *on_change, void *context, rc_error *error) {
    *lifelines = (rc_lifelines){.on_change = on_change, .context = context, .listening = true};
    uv_pipe_init(loop, &lifelines->listener, 0);
    lifelines->listener.data = lifelines;
    int fault = uv_pipe_bind(&lifelines->listener, path);
    if (!fault)
        fault = uv_listen((uv_stream_t *)&lifelines->listener, SOMAXCONN, on_connection);
    return !fault ||
           rc_fail(error, RC_ERROR_CONNECTION, "cannot listen on %s: %s", path, uv_strerror(fault));
}

void rc_lifelines_close(rc_lifelines *lifelines) {
    while (lifelines->first)
        cut(lifelines->first);
    if (lifelines->listening)
        uv_close((uv_handle_t *)&lifelines->listener, NULL);
    lifelines->listening = false;
}

static lifeline *find(const rc_lifelines *lifelines, uint64_t token) {
    lifeline *line = lifelines->first;
    while (line && line->token != token)
        line = line->next;
    return line;
}

bool rc_lifelines_know(const rc_lifelines *lifelines, uint64_t token) {
    return find(lifelines, token) != NULL;
}

bool rc_lifelines_send_fd(rc_lifelines *lifelines, uint64_t token, int fd, rc_error *error) {
    lifeline *line = find(lifelines, token);
    return (line && send_with_fd(line, "m", 1, fd)) ||
           rc_fail(error, RC_ERROR_CONNECTION, "cannot pass the slots to the client: %s",
                   line ? strerror(errno) : "its lifeline has ended");
}
