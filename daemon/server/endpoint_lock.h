/* The right to serve at an endpoint, which one daemon has at a time. */
#pragma once

#include "proto/endpoint.h"

/* Starts out zeroed, and may be released in that state. */
typedef struct rc_endpoint_lock {
    char path[RC_ENDPOINT_SIZE];
    int fd;
    bool held, created; /* the file, by this process */
} rc_endpoint_lock;

/* Locks the file PATH.lock beside an ipc endpoint. A port needs no lock. */
bool rc_endpoint_lock_take(rc_endpoint_lock *lock, const char *endpoint, rc_error *error);

/* Takes it again if its file has gone, or it was released. It does not wait. */
bool rc_endpoint_lock_renew(rc_endpoint_lock *lock, rc_error *error);

/* Removes the file only if this process has created it, since any other may be a user's own. */
void rc_endpoint_lock_release(rc_endpoint_lock *lock);
