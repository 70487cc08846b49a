/* Notices when an ipc endpoint's socket files are deleted, as a cleaner of /tmp does. */
#pragma once

#include "proto/endpoint.h"

#include <uv.h>

/* Puts back what is missing. After false it is called again in a second. */
typedef bool rc_socket_restorer(void *context);

/* Starts out zeroed, and may be closed in that state. */
typedef struct rc_socket_watch {
    char paths[2][RC_ENDPOINT_SIZE]; /* the endpoint's and its lifeline's */
    uv_fs_event_t events[2];
    uv_timer_t delay;
    rc_socket_restorer *restore;
    void *context;
} rc_socket_watch;

void rc_socket_watch_open(rc_socket_watch *watch, uv_loop_t *loop, const char *path,
                          rc_socket_restorer *restore, void *context);
void rc_socket_watch_close(rc_socket_watch *watch);
