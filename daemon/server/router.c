#include "daemon/server/router.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Lingering lets the last error reach its client when the daemon stops. */
enum { MESSAGES_A_TURN = 64, LINGER_MS = 250 };

static bool has_input(const rc_router *router) {
    int events = 0;
    size_t size = sizeof events;
    zmq_getsockopt(router->socket, ZMQ_EVENTS, &events, &size);
    return events & ZMQ_POLLIN;
}

static bool receive_one(rc_router *router) {
    rc_peer peer;
    int size = zmq_recv(router->socket, peer.id, sizeof peer.id, ZMQ_DONTWAIT);
    if (size < 0)
        return false;
    peer.size = (uint8_t)size;
    zmq_msg_t frame, extra;
    zmq_msg_init(&frame);
    zmq_msg_init(&extra);
    bool whole = zmq_msg_recv(&frame, router->socket, ZMQ_DONTWAIT) >= 0;
    for (bool more = whole && zmq_msg_more(&frame); more;)
        more = zmq_msg_recv(&extra, router->socket, ZMQ_DONTWAIT) >= 0 && zmq_msg_more(&extra);
    if (whole)
        router->on_message(router->context, &peer, &frame);
    zmq_msg_close(&extra);
    zmq_msg_close(&frame);
    return true;
}

static void on_backlog(uv_idle_t *handle) {
    rc_router *router = handle->data;
    for (int i = 0; i < MESSAGES_A_TURN && router->polling && receive_one(router); i++)
        continue;
}

/* ZeroMQ's descriptor signals only edges, and a send can swallow one. So it merely wakes the loop,
 * and the socket itself is asked before every sleep. */
static void on_edge(uv_poll_t *handle, int status, int events) {
    (void)handle, (void)status, (void)events;
}

static void on_before_sleep(uv_prepare_t *handle) {
    rc_router *router = handle->data;
    if (has_input(router))
        uv_idle_start(&router->backlog, on_backlog);
    else
        uv_idle_stop(&router->backlog);
}

static bool set_option(void *socket, int option, int value) {
    return zmq_setsockopt(socket, option, &value, sizeof value) == 0;
}

bool rc_router_open(rc_router *router, uv_loop_t *loop, const char *endpoint,
                    rc_router_callback *on_message, void *context, rc_error *error) {
    *router = (rc_router){.on_message = on_message, .context = context, .zmq = zmq_ctx_new()};
    void *socket = router->socket = router->zmq ? zmq_socket(router->zmq, ZMQ_ROUTER) : NULL;
    int64_t largest = RC_MAX_REQUEST_BYTES;
    int fd;
    size_t fd_size = sizeof fd, endpoint_size = sizeof router->endpoint;
    /* Credit bounds each client's queue. A high-water mark on top of it could only lose batches. */
    if (!socket || !set_option(socket, ZMQ_ROUTER_MANDATORY, 1) ||
        !set_option(socket, ZMQ_SNDHWM, 0) || !set_option(socket, ZMQ_LINGER, LINGER_MS) ||
        !set_option(socket, ZMQ_TCP_KEEPALIVE, 1) ||
        zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &largest, sizeof largest) != 0 ||
        zmq_bind(socket, endpoint) != 0 || zmq_getsockopt(socket, ZMQ_FD, &fd, &fd_size) != 0 ||
        zmq_getsockopt(socket, ZMQ_LAST_ENDPOINT, router->endpoint, &endpoint_size) != 0)
        return rc_fail(error, RC_ERROR_CONNECTION, "cannot listen on %s: %s", endpoint,
                       zmq_strerror(errno));
    int fault = uv_poll_init(loop, &router->edge, fd);
    if (fault)
        return rc_fail(error, RC_ERROR_RESOURCE, "cannot poll: %s", uv_strerror(fault));
    uv_prepare_init(loop, &router->before_sleep);
    uv_idle_init(loop, &router->backlog);
    router->before_sleep.data = router->backlog.data = router;
    uv_poll_start(&router->edge, UV_READABLE, on_edge);
    uv_prepare_start(&router->before_sleep, on_before_sleep);
    router->polling = true;
    return true;
}

void rc_router_stop(rc_router *router) {
    if (!router->polling)
        return;
    router->polling = false;
    uv_close((uv_handle_t *)&router->edge, NULL);
    uv_close((uv_handle_t *)&router->before_sleep, NULL);
    uv_close((uv_handle_t *)&router->backlog, NULL);
}

void rc_router_close(rc_router *router) {
    if (router->socket)
        zmq_close(router->socket);
    while (router->zmq && zmq_ctx_term(router->zmq) != 0 && errno == EINTR)
        continue;
    router->socket = router->zmq = NULL;
}

static void free_payload(void *payload, void *hint) {
    (void)hint;
    free(payload);
}

bool rc_router_send(rc_router *router, const rc_peer *peer, const rc_message *message,
                    void *payload, size_t payload_size) {
    zmq_msg_t head, body;
    bool has_body =
        payload && zmq_msg_init_data(&body, payload, payload_size, free_payload, NULL) == 0;
    bool has_head = zmq_msg_init_size(&head, rc_message_encode(message, NULL)) == 0;
    if (has_head)
        rc_message_encode(message, zmq_msg_data(&head));
    void *socket = router->socket;
    bool sent = has_head && (has_body || !payload) &&
                zmq_send(socket, peer->id, peer->size, ZMQ_SNDMORE | ZMQ_DONTWAIT) >= 0 &&
                zmq_msg_send(&head, socket, (has_body ? ZMQ_SNDMORE : 0) | ZMQ_DONTWAIT) >= 0 &&
                (!has_body || zmq_msg_send(&body, socket, ZMQ_DONTWAIT) >= 0);
    if (has_head)
        zmq_msg_close(&head);
    if (has_body)
        zmq_msg_close(&body);
    else
        free(payload);
    return sent;
}

void rc_router_send_error(rc_router *router, const rc_peer *peer, uint32_t run,
                          const rc_error *error) {
    rc_message message = {RC_MESSAGE_ERROR, .error = {run, error->status, error->message}};
    rc_router_send(router, peer, &message, NULL, 0);
}
