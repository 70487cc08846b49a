/* Answers ZeroMQ's question whether a client's key is allowed (ZAP, its RFC 27). Without such a
 * handler, CURVE admits anyone who knows the daemon's public key. */
#ifndef RC_SERVER_GUARD_H
#define RC_SERVER_GUARD_H

#include "daemon/server/inlet.h"
#include "proto/keys.h"

typedef struct rc_server_keys {
    rc_key_pair own;
    rc_named_key *allowed;
    size_t allowed_count;
} rc_server_keys;

/* Starts out zeroed. Close its `inlet`. */
typedef struct rc_guard {
    rc_inlet inlet;
    const rc_server_keys *keys;
    double refusal_logged;
} rc_guard;

/* Call it before `guarded` is bound. Each message on that socket then has a "User-Id": the name of
 * its sender's key. */
bool rc_guard_open(rc_guard *guard, uv_loop_t *loop, void *zmq, const rc_server_keys *keys,
                   rc_inlet *guarded, rc_error *error);

#endif
