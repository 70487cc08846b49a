/* The daemon's loop. It never waits for a disk or a GPU. */
#pragma once

#include "daemon/engine/engine.h"
#include "daemon/server/authenticator.h"

enum { RC_DEFAULT_MAX_CLIENTS = 1024 };

typedef struct rc_server_options {
    const char *endpoint;       /* NULL for the user's default on this device */
    const char *metrics;        /* an endpoint for HTTP, or NULL */
    const rc_server_keys *keys; /* or NULL */
    int max_clients;            /* 0 for the default */
    double idle_seconds;        /* without a client, after which it stops; 0 for never */
    void (*on_ready)(void *context, const char *endpoint); /* optional */
    void *context;
} rc_server_options;

/* Refuses endpoints that would let in more than they should. It opens no socket. */
bool rc_server_check(const rc_server_options *options, const char *data_root, rc_error *error);

/* Serves until the watchdog has a signal, or for the idle time. The options have been checked. */
bool rc_serve(rc_engine *engine, const rc_server_options *options, rc_error *error);
