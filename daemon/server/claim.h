/* The right to serve at an endpoint, which one daemon has at a time. */
#ifndef RC_SERVER_CLAIM_H
#define RC_SERVER_CLAIM_H

#include "proto/error.h"

/* Starts out zeroed, and may be released in that state. */
typedef struct rc_claim {
    bool held;
    int lock;
} rc_claim;

/* Locks an ipc endpoint. A port needs no lock. */
bool rc_claim_endpoint(rc_claim *claim, const char *endpoint, rc_error *error);
void rc_claim_release(rc_claim *claim);

#endif
