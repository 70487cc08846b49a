/* The daemon's ZeroMQ ROUTER: whole messages in, whole messages out, and never a wait. */
#pragma once

#include "daemon/server/authenticator.h"
#include "daemon/server/listener.h"
#include "proto/wire.h"

/* Messages that may wait for a client, beyond one for each of its slots. */
enum { RC_MOST_UNREAD = 8 };

typedef struct rc_peer {
    uint8_t size;
    uint8_t id[255];
} rc_peer;

bool rc_peer_equal(const rc_peer *a, const rc_peer *b);

/* A message as it arrived. It is valid during the callback. */
typedef struct rc_arrival {
    rc_peer peer;
    const void *bytes;
    size_t size;
    bool has_more_parts; /* than the one in `bytes` */
    zmq_msg_t *part;
} rc_arrival;

/* Where a message came from. */
typedef struct rc_sender {
    int pid;                    /* on ipc, otherwise 0 */
    char address[48];           /* on tcp, otherwise empty */
    char key[RC_KEY_NAME_SIZE]; /* its name, or empty */
} rc_sender;

typedef void rc_router_callback(void *context, const rc_arrival *arrival);

/* Starts out zeroed, and may be stopped and closed in that state. */
typedef struct rc_router {
    void *zmq;
    rc_listener listener;
    rc_polled_socket polled;
    rc_authenticator authenticator;
    struct rc_queue_count *queues;
    rc_router_callback *on_message;
    void *context;
} rc_router;

/* `keys` may be NULL. After success or failure, stop it and then close it, which waits a moment for
 * what it has sent. */
bool rc_router_open(rc_router *router, uv_loop_t *loop, const char *endpoint,
                    const rc_server_keys *keys, rc_router_callback *on_message, void *context,
                    rc_error *error);
void rc_router_stop(rc_router *router);
void rc_router_close(rc_router *router);

/* Listens again if its ipc socket's file has gone. */
bool rc_router_restore(rc_router *router, rc_error *error);

rc_sender rc_router_sender(const rc_router *router, const rc_arrival *arrival);

/* Takes `payload`, if any, and frees it once it is sent or lost. False if the peer is gone. */
bool rc_router_send(rc_router *router, const rc_peer *peer, const rc_message *message,
                    void *payload, size_t payload_size);
void rc_router_send_error(rc_router *router, const rc_peer *peer, uint32_t run,
                          const rc_error *error);

/* How many messages to this peer are still in the daemon's memory. */
unsigned rc_router_unread(rc_router *router, const rc_peer *peer);
