/* A ZeroMQ socket whose input is read on a libuv loop. */
#ifndef RC_SERVER_INLET_H
#define RC_SERVER_INLET_H

#include "proto/error.h"

#include <uv.h>
#include <zmq.h>

/* Takes one message from the socket. Returns false if there was none. */
typedef bool rc_inlet_callback(void *context);

/* Starts out zeroed, and may be closed in that state. */
typedef struct rc_inlet {
    void *socket; /* NULL unless it is open */
    uv_poll_t edge;
    uv_prepare_t before_sleep;
    uv_idle_t backlog;
    rc_inlet_callback *take_one;
    void *context;
} rc_inlet;

bool rc_inlet_open(rc_inlet *inlet, uv_loop_t *loop, void *zmq, int type,
                   rc_inlet_callback *take_one, void *context, rc_error *error);
void rc_inlet_close(rc_inlet *inlet);

bool rc_inlet_set(rc_inlet *inlet, int option, int value);

/* Takes a whole message and keeps its first `count` frames, which the caller closes in any case.
 * Returns how many of them it had. */
int rc_inlet_receive(rc_inlet *inlet, zmq_msg_t *frames, int count);

#endif
