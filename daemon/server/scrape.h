/* Just enough HTTP for Prometheus: GET /metrics, one request a connection. */
#ifndef RC_SERVER_SCRAPE_H
#define RC_SERVER_SCRAPE_H

#include "daemon/server/clients.h"
#include "daemon/server/connections.h"

/* Starts out zeroed. Close its `connections`. */
typedef struct rc_scrape {
    rc_connections connections;
    const rc_clients *clients;
} rc_scrape;

bool rc_scrape_open(rc_scrape *scrape, uv_loop_t *loop, const char *endpoint,
                    const rc_clients *clients, rc_error *error);

#endif
