/* A listening socket. We bind it ourselves: ZeroMQ would take a live daemon's path, or replace a
 * user's file, without a word. */
#pragma once

#include "proto/endpoint.h"

#include <sys/types.h>

/* Starts out zeroed, and may be withdrawn in that state. */
typedef struct rc_listener {
    char endpoint[RC_ENDPOINT_SIZE]; /* as bound, so with the port that `*` got */
    int fd;                          /* whoever accepts from it closes it */
    ino_t inode;                     /* of its file, or 0 */
} rc_listener;

/* Whether only this machine can reach the endpoint. It asks no name server and opens no socket. */
bool rc_listener_is_local(const char *endpoint, bool *local, rc_error *error);

/* An ipc socket is for this user alone, and replaces only one on which nobody listens. */
bool rc_listener_open(rc_listener *listener, const char *endpoint, rc_error *error);

/* Whether its ipc socket's file is still there. */
bool rc_listener_is_in_place(const rc_listener *listener);

/* Listens again at its path, on a new `fd`. The old one stays open. It does not wait. */
bool rc_listener_reopen(rc_listener *listener, rc_error *error);

/* Removes the socket's file, unless another has taken its place. */
void rc_listener_withdraw(rc_listener *listener);

/* Fails if nothing listens at an ipc endpoint, or not for this user. It does not try tcp. */
bool rc_listener_find(const char *endpoint, rc_error *error);

/* Whether a program at this ipc endpoint greets a caller within `wait_ms`. */
bool rc_listener_greets(const char *endpoint, int wait_ms);
