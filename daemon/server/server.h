/* The daemon's loop. It never waits for a disk or a GPU. */
#ifndef RC_SERVER_SERVER_H
#define RC_SERVER_SERVER_H

#include "daemon/engine/engine.h"

typedef struct rc_server_options {
    const char *endpoint;            /* NULL for the user's default on this device */
    double idle_seconds;             /* without a client, after which it stops; 0 for never */
    void (*on_ready)(void *context); /* optional */
    void *context;
} rc_server_options;

/* Serves until SIGTERM, SIGINT or the idle time. Fails if it cannot listen. */
bool rc_serve(rc_engine *engine, const rc_server_options *options, rc_error *error);

#endif
