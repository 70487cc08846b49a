/* A ZeroMQ ROUTER on a libuv loop: whole messages in, whole messages out, and never a wait. */
#ifndef RC_SERVER_ROUTER_H
#define RC_SERVER_ROUTER_H

#include "proto/endpoint.h"
#include "proto/wire.h"

#include <uv.h>
#include <zmq.h>

typedef struct rc_peer {
    uint8_t size;
    uint8_t id[255];
} rc_peer;

typedef void rc_router_callback(void *context, const rc_peer *peer, zmq_msg_t *frame);

typedef struct rc_router {
    void *zmq, *socket;
    char endpoint[RC_ENDPOINT_SIZE]; /* as bound, so with the port that `*` got */
    uv_poll_t edge;
    uv_prepare_t before_sleep;
    uv_idle_t backlog;
    bool polling;
    rc_router_callback *on_message;
    void *context;
} rc_router;

/* After success or failure: rc_router_stop, run the loop out, rc_router_close. */
bool rc_router_open(rc_router *router, uv_loop_t *loop, const char *endpoint,
                    rc_router_callback *on_message, void *context, rc_error *error);
void rc_router_stop(rc_router *router);
void rc_router_close(rc_router *router);

/* Takes `payload`, if any, and frees it once it is sent or lost. False if the peer is gone. */
bool rc_router_send(rc_router *router, const rc_peer *peer, const rc_message *message,
                    void *payload, size_t payload_size);
void rc_router_send_error(rc_router *router, const rc_peer *peer, uint32_t run,
                          const rc_error *error);

#endif
