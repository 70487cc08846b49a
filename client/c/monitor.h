/* What ZeroMQ's monitor tells of a client socket: a refused handshake, and its connection's end. */
#pragma once

#include "proto/error.h"

typedef struct rc_monitor {
    void *events;   /* a socket to poll */
    bool has_met;   /* a handshake has succeeded */
    bool has_ended; /* and that connection is over */
    unsigned cuts;  /* of handshakes, by the peer hanging up */
} rc_monitor;

/* Before `socket` connects. There is one in a context. Close it after a failure too. */
bool rc_monitor_open(rc_monitor *monitor, void *zmq, void *socket, rc_error *error);

/* Before `socket` is closed. */
void rc_monitor_close(rc_monitor *monitor, void *socket);

/* Takes the events that have come, and fails if the daemon has refused the client. The keys, or
 * their absence, are `proven` once a daemon has answered to them. */
bool rc_monitor_read(rc_monitor *monitor, const char *endpoint, bool has_keys, bool proven,
                     rc_error *error);
