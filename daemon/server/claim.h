/* The right to listen on an endpoint. ZeroMQ itself would take a live daemon's socket, or replace a
 * user's file, without a word. */
#ifndef RC_SERVER_CLAIM_H
#define RC_SERVER_CLAIM_H

#include "proto/endpoint.h"

/* Starts out zeroed, and may be released in that state. */
typedef struct rc_claim {
    char path[RC_ENDPOINT_SIZE]; /* empty unless an ipc endpoint is held */
    char lifeline_path[RC_ENDPOINT_SIZE];
    char address[RC_ENDPOINT_SIZE]; /* what to bind */
    int lock;
} rc_claim;

/* Locks an ipc endpoint and clears away a dead daemon's sockets. Refuses tcp beyond loopback. */
bool rc_claim_endpoint(rc_claim *claim, const char *endpoint, rc_error *error);

/* Removes the sockets. */
void rc_claim_release(rc_claim *claim);

#endif
