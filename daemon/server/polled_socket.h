/* A ZeroMQ socket whose input is read on a libuv loop. */
#pragma once

#include "proto/error.h"

#include <uv.h>
#include <zmq.h>

/* Takes one message from the socket. Returns false if there was none. */
typedef bool rc_polled_socket_callback(void *context);

/* Starts out zeroed, and may be closed in that state. */
typedef struct rc_polled_socket {
    void *socket; /* NULL unless it is open */
    uv_poll_t edge;
    uv_prepare_t before_sleep;
    uv_idle_t backlog;
    rc_polled_socket_callback *take_one;
    void *context;
} rc_polled_socket;

bool rc_polled_socket_open(rc_polled_socket *polled, uv_loop_t *loop, void *zmq, int type,
                           rc_polled_socket_callback *take_one, void *context, rc_error *error);
void rc_polled_socket_close(rc_polled_socket *polled);

bool rc_polled_socket_set(rc_polled_socket *polled, int option, int value);

/* Takes a whole message and keeps its first `count` parts, which the caller closes in any case.
 * Returns how many parts it had, or `count` + 1 for more. */
int rc_polled_socket_receive(rc_polled_socket *polled, zmq_msg_t *parts, int count);
