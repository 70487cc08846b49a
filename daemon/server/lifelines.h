/* A lifeline is a local client's plain Unix connection. It does what ZeroMQ cannot: it passes the
 * descriptor of the client's slots, and its end tells each side at once that the other has died. */
#ifndef RC_SERVER_LIFELINES_H
#define RC_SERVER_LIFELINES_H

#include "daemon/server/connections.h"

/* Called with the token when a lifeline has been made, and when it has ended. */
typedef void rc_lifeline_callback(void *context, uint64_t token, bool ended);

/* Starts out zeroed. Close its `connections`. */
typedef struct rc_lifelines {
    rc_connections connections;
    rc_lifeline_callback *on_change;
    void *context;
} rc_lifelines;

/* Listens beside the daemon's ipc `endpoint`. */
bool rc_lifelines_open(rc_lifelines *lifelines, uv_loop_t *loop, const char *endpoint,
                       rc_lifeline_callback *on_change, void *context, rc_error *error);

/* The lifeline's own descriptor, or -1 if no lifeline has this token. */
int rc_lifelines_find(const rc_lifelines *lifelines, uint64_t token);

bool rc_lifelines_send_fd(rc_lifelines *lifelines, uint64_t token, int fd, rc_error *error);

#endif
