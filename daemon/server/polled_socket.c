#include "daemon/server/polled_socket.h"

#include <errno.h>

enum { MESSAGES_A_TURN = 64 };

static void on_backlog(uv_idle_t *handle) {
    rc_polled_socket *polled = handle->data;
    for (int i = 0; i < MESSAGES_A_TURN && polled->socket && polled->take_one(polled->context); i++)
        continue;
}

/* ZeroMQ's descriptor signals only edges, and a send can swallow one. So it merely wakes the loop,
 * and the socket itself is asked before every sleep. */
static void on_edge(uv_poll_t *handle, int status, int events) {
    (void)handle, (void)status, (void)events;
}

static void on_before_sleep(uv_prepare_t *handle) {
    rc_polled_socket *polled = handle->data;
    int events = 0;
    size_t size = sizeof events;
    zmq_getsockopt(polled->socket, ZMQ_EVENTS, &events, &size);
    if (events & ZMQ_POLLIN)
        uv_idle_start(&polled->backlog, on_backlog);
    else
        uv_idle_stop(&polled->backlog);
}

bool rc_polled_socket_open(rc_polled_socket *polled, uv_loop_t *loop, void *zmq, int type,
                           rc_polled_socket_callback *take_one, void *context, rc_error *error) {
    void *socket = zmq ? zmq_socket(zmq, type) : NULL;
    int fd;
    size_t size = sizeof fd;
    if (!socket || zmq_getsockopt(socket, ZMQ_FD, &fd, &size) != 0 ||
        uv_poll_init(loop, &polled->edge, fd) != 0) {
        rc_error_set(error, RC_ERROR_RESOURCE, "cannot make a socket: %s", zmq_strerror(errno));
        if (socket)
            zmq_close(socket);
        return false;
    }
    polled->socket = socket;
    polled->take_one = take_one;
    polled->context = context;
    uv_prepare_init(loop, &polled->before_sleep);
    uv_idle_init(loop, &polled->backlog);
    polled->before_sleep.data = polled->backlog.data = polled;
    uv_poll_start(&polled->edge, UV_READABLE, on_edge);
    uv_prepare_start(&polled->before_sleep, on_before_sleep);
    return true;
}

void rc_polled_socket_close(rc_polled_socket *polled) {
    if (!polled->socket)
        return;
    uv_close((uv_handle_t *)&polled->edge, NULL);
    uv_close((uv_handle_t *)&polled->before_sleep, NULL);
    uv_close((uv_handle_t *)&polled->backlog, NULL);
    zmq_close(polled->socket);
    polled->socket = NULL;
}

bool rc_polled_socket_set(rc_polled_socket *polled, int option, int value) {
    return zmq_setsockopt(polled->socket, option, &value, sizeof value) == 0;
}

int rc_polled_socket_receive(rc_polled_socket *polled, zmq_msg_t *parts, int count) {
    zmq_msg_t extra;
    zmq_msg_init(&extra);
    for (int i = 0; i < count; i++)
        zmq_msg_init(&parts[i]);
    int kept = 0;
    for (bool more = true; more;) {
        zmq_msg_t *part = kept < count ? &parts[kept] : &extra;
        if (zmq_msg_recv(part, polled->socket, ZMQ_DONTWAIT) < 0)
            break;
        kept += kept <= count;
        more = zmq_msg_more(part);
    }
    zmq_msg_close(&extra);
    return kept;
}
