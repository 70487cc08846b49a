/* Just enough HTTP for Prometheus: GET /metrics, one request a connection. */
#ifndef RC_SERVER_SCRAPE_H
#define RC_SERVER_SCRAPE_H

#include "daemon/server/callers.h"
#include "daemon/server/clients.h"

/* Starts out zeroed. Close its `callers`. */
typedef struct rc_scrape {
    rc_callers callers;
    const rc_clients *clients;
} rc_scrape;

bool rc_scrape_open(rc_scrape *scrape, uv_loop_t *loop, const char *endpoint,
                    const rc_clients *clients, rc_error *error);

#endif
