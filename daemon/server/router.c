#include "daemon/server/router.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ZeroMQ orders its callback after the send, in code that ThreadSanitizer cannot see. */
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define HAND_OVER(bytes) __tsan_release(bytes)
#define TAKE_OVER(bytes) __tsan_acquire(bytes)
#else
#define HAND_OVER(bytes) (void)(bytes)
#define TAKE_OVER(bytes) (void)(bytes)
#endif

enum {
    LINGER_MS = 250, /* lets the last error reach its client when the daemon stops */
    HANDSHAKE_MS = 10000,
    INPUT_QUEUE = 16,
    LARGEST_PART = 32 << 20 /* its sender is told nothing, so this is above the protocol's limit */
};

/* ZeroMQ counts it down on its own thread, and leaves it alone once it is 0. */
typedef struct rc_queue_count {
    rc_peer peer;
    atomic_uint messages;
    struct rc_queue_count *next;
} queue_count;

bool rc_peer_equal(const rc_peer *a, const rc_peer *b) {
    return a->size == b->size && memcmp(a->id, b->id, a->size) == 0;
}

static bool receive_one(void *context) {
    rc_router *router = context;
    zmq_msg_t parts[2];
    int count = rc_polled_socket_receive(&router->polled, parts, 2);
    /* Some releases of ZeroMQ let peers of its oldest protocol past the authenticator. */
    if (count >= 2 && (!router->authenticator.keys || zmq_msg_gets(&parts[1], "User-Id"))) {
        rc_arrival arrival = {.peer.size = (uint8_t)zmq_msg_size(&parts[0]),
                              .bytes = zmq_msg_data(&parts[1]),
                              .size = zmq_msg_size(&parts[1]),
                              .has_more_parts = count > 2,
                              .part = &parts[1]};
        memcpy(arrival.peer.id, zmq_msg_data(&parts[0]), arrival.peer.size);
        router->on_message(router->context, &arrival);
    }
    zmq_msg_close(&parts[0]);
    zmq_msg_close(&parts[1]);
    return count > 0;
}

rc_sender rc_router_sender(const rc_router *router, const rc_arrival *arrival) {
    rc_sender sender = {0};
    const char *address = zmq_msg_gets(arrival->part, "Peer-Address");
    const char *key = router->authenticator.keys ? zmq_msg_gets(arrival->part, "User-Id") : NULL;
    const char *pid = address ? strrchr(address, ':') : NULL; /* after the uid and gid */
    if (!rc_endpoint_path(router->listener.endpoint))
        snprintf(sender.address, sizeof sender.address, "%s", address ? address : "");
    else if (pid)
        sender.pid = (int)strtol(pid + 1, NULL, 10);
    snprintf(sender.key, sizeof sender.key, "%s", key ? key : "");
    return sender;
}

/* A high-water mark on output could only lose batches: credit and rc_router_unread bound it. */
static bool set_options(rc_polled_socket *polled) {
    int64_t largest = LARGEST_PART;
    return rc_polled_socket_set(polled, ZMQ_ROUTER_MANDATORY, 1) &&
           rc_polled_socket_set(polled, ZMQ_SNDHWM, 0) &&
           rc_polled_socket_set(polled, ZMQ_RCVHWM, INPUT_QUEUE) &&
           rc_polled_socket_set(polled, ZMQ_LINGER, LINGER_MS) &&
           rc_polled_socket_set(polled, ZMQ_HANDSHAKE_IVL, HANDSHAKE_MS) &&
           rc_polled_socket_set(polled, ZMQ_TCP_KEEPALIVE, 1) &&
           zmq_setsockopt(polled->socket, ZMQ_MAXMSGSIZE, &largest, sizeof largest) == 0;
}

static bool hand_over_listener(rc_router *router, rc_error *error) {
    rc_polled_socket *polled = &router->polled;
    if (set_options(polled) && rc_polled_socket_set(polled, ZMQ_USE_FD, router->listener.fd) &&
        zmq_bind(polled->socket, router->listener.endpoint) == 0)
        return true;
    rc_error_set(error, RC_ERROR_CONNECTION, "cannot listen on %s: %s", router->listener.endpoint,
                 zmq_strerror(errno));
    rc_listener_withdraw(&router->listener);
    close(router->listener.fd);
    return false;
}

bool rc_router_open(rc_router *router, uv_loop_t *loop, const char *endpoint,
                    const rc_server_keys *keys, rc_router_callback *on_message, void *context,
                    rc_error *error) {
    *router = (rc_router){.on_message = on_message, .context = context, .zmq = zmq_ctx_new()};
    rc_polled_socket *polled = &router->polled;
    return rc_polled_socket_open(polled, loop, router->zmq, ZMQ_ROUTER, receive_one, router,
                                 error) &&
           (!keys || rc_authenticator_open(&router->authenticator, loop, router->zmq, keys, polled,
                                           error)) &&
           rc_listener_open(&router->listener, endpoint, error) &&
           hand_over_listener(router, error);
}

/* ZeroMQ keeps the old listener, since unbinding it would end the connections that it accepted. */
bool rc_router_restore(rc_router *router, rc_error *error) {
    return rc_listener_is_in_place(&router->listener) ||
           (rc_listener_reopen(&router->listener, error) && hand_over_listener(router, error));
}

void rc_router_stop(rc_router *router) {
    rc_listener_withdraw(&router->listener);
    rc_polled_socket_close(&router->polled);
    rc_polled_socket_close(&router->authenticator.polled);
}

/* Frees the counts of other peers that have reached 0. */
static queue_count *find_queue(rc_router *router, const rc_peer *peer) {
    for (queue_count **link = &router->queues, *queue; (queue = *link);) {
        if (rc_peer_equal(&queue->peer, peer))
            return queue;
        if (queue->messages > 0) {
            link = &queue->next;
        } else {
            *link = queue->next;
            free(queue);
        }
    }
    return NULL;
}

void rc_router_close(rc_router *router) {
    while (router->zmq && zmq_ctx_term(router->zmq) != 0 && errno == EINTR)
        continue;
    router->zmq = NULL;
    for (queue_count *queue; (queue = router->queues); free(queue))
        router->queues = queue->next;
}

unsigned rc_router_unread(rc_router *router, const rc_peer *peer) {
    queue_count *queue = find_queue(router, peer);
    return queue ? queue->messages : 0;
}

static queue_count *queue_for(rc_router *router, const rc_peer *peer) {
    queue_count *queue = find_queue(router, peer);
    if (!queue && (queue = calloc(1, sizeof *queue))) {
        queue->peer = *peer;
        queue->next = router->queues;
        router->queues = queue;
    }
    return queue;
}

static void free_part(void *bytes, void *queue) {
    TAKE_OVER(bytes);
    free(bytes);
    if (queue)
        ((queue_count *)queue)->messages--;
}

/* Takes `bytes`, which may be NULL for want of memory. Close the part in any case. */
static bool make_part(zmq_msg_t *part, void *bytes, size_t size, queue_count *queue) {
    if (!bytes || zmq_msg_init_data(part, bytes, size, free_part, queue) != 0) {
        free(bytes);
        zmq_msg_init(part);
        return false;
    }
    if (queue)
        queue->messages++;
    HAND_OVER(bytes);
    return true;
}

bool rc_router_send(rc_router *router, const rc_peer *peer, const rc_message *message,
                    void *payload, size_t payload_size) {
    queue_count *queue = queue_for(router, peer);
    size_t size = rc_message_encode(message, NULL);
    void *bytes = malloc(size), *socket = router->polled.socket;
    if (bytes)
        rc_message_encode(message, bytes);
    /* A message counts until its last part has left. */
    zmq_msg_t head, body;
    bool wants_body = payload != NULL;
    bool has_head = make_part(&head, bytes, size, wants_body ? NULL : queue);
    bool has_body = make_part(&body, payload, payload_size, queue);
    bool sent = queue && has_head && has_body == wants_body &&
                zmq_send(socket, peer->id, peer->size, ZMQ_SNDMORE | ZMQ_DONTWAIT) >= 0 &&
                zmq_msg_send(&head, socket, (has_body ? ZMQ_SNDMORE : 0) | ZMQ_DONTWAIT) >= 0 &&
                (!has_body || zmq_msg_send(&body, socket, ZMQ_DONTWAIT) >= 0);
    zmq_msg_close(&head);
    zmq_msg_close(&body);
    return sent;
}

void rc_router_send_error(rc_router *router, const rc_peer *peer, uint32_t run,
                          const rc_error *error) {
    rc_message message = {RC_MESSAGE_ERROR, .error = {run, error->status, error->message}};
    rc_router_send(router, peer, &message, NULL, 0);
}
