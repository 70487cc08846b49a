#include "daemon/server/inlet.h"

#include <errno.h>

enum { MESSAGES_A_TURN = 64 };

static void on_backlog(uv_idle_t *handle) {
    rc_inlet *inlet = handle->data;
    for (int i = 0; i < MESSAGES_A_TURN && inlet->socket && inlet->take_one(inlet->context); i++)
        continue;
}

/* ZeroMQ's descriptor signals only edges, and a send can swallow one. So it merely wakes the loop,
 * and the socket itself is asked before every sleep. */
static void on_edge(uv_poll_t *handle, int status, int events) {
    (void)handle, (void)status, (void)events;
}

static void on_before_sleep(uv_prepare_t *handle) {
    rc_inlet *inlet = handle->data;
    int events = 0;
    size_t size = sizeof events;
    zmq_getsockopt(inlet->socket, ZMQ_EVENTS, &events, &size);
    if (events & ZMQ_POLLIN)
        uv_idle_start(&inlet->backlog, on_backlog);
    else
        uv_idle_stop(&inlet->backlog);
}

bool rc_inlet_open(rc_inlet *inlet, uv_loop_t *loop, void *zmq, int type,
                   rc_inlet_callback *take_one, void *context, rc_error *error) {
    void *socket = zmq ? zmq_socket(zmq, type) : NULL;
    int fd;
    size_t size = sizeof fd;
    if (!socket || zmq_getsockopt(socket, ZMQ_FD, &fd, &size) != 0 ||
        uv_poll_init(loop, &inlet->edge, fd) != 0) {
        rc_error_set(error, RC_ERROR_RESOURCE, "cannot make a socket: %s", zmq_strerror(errno));
        if (socket)
            zmq_close(socket);
        return false;
    }
    inlet->socket = socket;
    inlet->take_one = take_one;
    inlet->context = context;
    uv_prepare_init(loop, &inlet->before_sleep);
    uv_idle_init(loop, &inlet->backlog);
    inlet->before_sleep.data = inlet->backlog.data = inlet;
    uv_poll_start(&inlet->edge, UV_READABLE, on_edge);
    uv_prepare_start(&inlet->before_sleep, on_before_sleep);
    return true;
}

void rc_inlet_close(rc_inlet *inlet) {
    if (!inlet->socket)
        return;
    uv_close((uv_handle_t *)&inlet->edge, NULL);
    uv_close((uv_handle_t *)&inlet->before_sleep, NULL);
    uv_close((uv_handle_t *)&inlet->backlog, NULL);
    zmq_close(inlet->socket);
    inlet->socket = NULL;
}

bool rc_inlet_set(rc_inlet *inlet, int option, int value) {
    return zmq_setsockopt(inlet->socket, option, &value, sizeof value) == 0;
}

int rc_inlet_receive(rc_inlet *inlet, zmq_msg_t *frames, int count) {
    zmq_msg_t extra;
    zmq_msg_init(&extra);
    for (int i = 0; i < count; i++)
        zmq_msg_init(&frames[i]);
    int kept = 0;
    for (bool more = true; more;) {
        zmq_msg_t *frame = kept < count ? &frames[kept] : &extra;
        if (zmq_msg_recv(frame, inlet->socket, ZMQ_DONTWAIT) < 0)
            break;
        kept += kept < count;
        more = zmq_msg_more(frame);
    }
    zmq_msg_close(&extra);
    return kept;
}
