/* Answers ZeroMQ's question whether a client's key is allowed (ZAP, its RFC 27). Without such a
 * handler, CURVE admits anyone who knows the daemon's public key. */
#pragma once

#include "daemon/server/polled_socket.h"
#include "proto/keys.h"

typedef struct rc_server_keys {
    rc_key_pair own;
    rc_named_key *allowed;
    size_t allowed_count;
} rc_server_keys;

/* Starts out zeroed. Close its `polled`. */
typedef struct rc_authenticator {
    rc_polled_socket polled;
    const rc_server_keys *keys;
    double refusal_logged;
} rc_authenticator;

/* Call it before `router` is bound. Each message on that socket then has a "User-Id": the name of
 * its sender's key. */
bool rc_authenticator_open(rc_authenticator *authenticator, uv_loop_t *loop, void *zmq,
                           const rc_server_keys *keys, rc_polled_socket *router, rc_error *error);
