/* A lifeline is a local client's plain Unix connection. It does what ZeroMQ cannot: it passes the
 * descriptor of the client's slots, and its end tells each side at once that the other has died.
 *
 * A loader connects to ZeroMQ only once it has its lifeline's token. So when descriptors are short,
 * lifelines are accepted a few at a time, and the other loaders wait in the kernel's backlog. */
#pragma once

#include "daemon/server/listener.h"

#include <uv.h>

/* Called with the token when a lifeline has been made, and when it has ended. */
typedef void rc_lifeline_callback(void *context, uint64_t token, bool ended);

/* Starts out zeroed, and may be closed in that state. */
typedef struct rc_lifelines {
    rc_listener listener;
    uv_poll_t poll;
    uv_timer_t pause;
    struct rc_accepted_lifeline *first;
    unsigned unclaimed;
    rc_lifeline_callback *on_change; /* NULL unless it listens */
    void *context;
} rc_lifelines;

/* Listens beside the daemon's ipc `endpoint`. */
bool rc_lifelines_open(rc_lifelines *lifelines, uv_loop_t *loop, const char *endpoint,
                       rc_lifeline_callback *on_change, void *context, rc_error *error);
void rc_lifelines_close(rc_lifelines *lifelines);

/* Listens again if its socket's file has gone. */
bool rc_lifelines_restore(rc_lifelines *lifelines, rc_error *error);

/* For a client that is admitted. False if no lifeline has this token. */
bool rc_lifelines_claim(rc_lifelines *lifelines, uint64_t token);

bool rc_lifelines_send_fd(rc_lifelines *lifelines, uint64_t token, int fd, rc_error *error);
