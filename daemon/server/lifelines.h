/* A lifeline is a local client's plain Unix connection. It does what ZeroMQ cannot: it passes the
 * descriptor of the client's slots, and its end tells each side at once that the other has died. */
#ifndef RC_SERVER_LIFELINES_H
#define RC_SERVER_LIFELINES_H

#include "proto/error.h"

#include <stdint.h>
#include <uv.h>

/* Called with the token when a lifeline has been made, and when it has ended. */
typedef void rc_lifeline_callback(void *context, uint64_t token, bool ended);

/* Starts out zeroed, and may be closed in that state. */
typedef struct rc_lifelines {
    uv_pipe_t listener;
    bool listening;
    struct rc_lifeline *first;
    rc_lifeline_callback *on_change;
    void *context;
} rc_lifelines;

/* Close it after a failure too. */
bool rc_lifelines_open(rc_lifelines *lifelines, uv_loop_t *loop, const char *path,
                       rc_lifeline_callback *on_change, void *context, rc_error *error);
void rc_lifelines_close(rc_lifelines *lifelines);

bool rc_lifelines_know(const rc_lifelines *lifelines, uint64_t token);
bool rc_lifelines_send_fd(rc_lifelines *lifelines, uint64_t token, int fd, rc_error *error);

#endif
