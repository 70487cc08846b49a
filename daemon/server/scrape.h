/* HTTP for Prometheus: GET /metrics, one request a connection. */
#pragma once

#include "daemon/server/clients.h"

/* Starts out zeroed, and may be restored and closed in that state. */
typedef struct rc_scrape {
    rc_listener listener;
    const rc_clients *clients; /* NULL unless it is open */
    uv_timer_t timeout;
    struct MHD_Daemon *http;
    uv_poll_t *poll; /* of `http`, which it outlives by a turn of the loop */
} rc_scrape;

bool rc_scrape_open(rc_scrape *scrape, uv_loop_t *loop, const char *endpoint,
                    const rc_clients *clients, rc_error *error);
void rc_scrape_close(rc_scrape *scrape);

/* Listens again if its ipc socket's file has gone. */
bool rc_scrape_restore(rc_scrape *scrape, rc_error *error);
