/* What ZeroMQ's monitor tells of a client socket: a refused handshake, and its connection's end. */
#ifndef RC_CLIENT_MONITOR_H
#define RC_CLIENT_MONITOR_H

#include "proto/error.h"

typedef struct rc_monitor {
    void *events;   /* a socket to poll */
    bool has_met;   /* a handshake has succeeded */
    bool has_ended; /* and that connection is over */
    bool was_cut;   /* something has hung up during a handshake */
} rc_monitor;

/* Before `socket` connects. There is one in a context. Close it after a failure too. */
bool rc_monitor_open(rc_monitor *monitor, void *zmq, void *socket, rc_error *error);

/* Before `socket` is closed. */
void rc_monitor_close(rc_monitor *monitor, void *socket);

/* Takes the events that have come, and fails if the daemon has refused the client. */
bool rc_monitor_read(rc_monitor *monitor, const char *endpoint, bool has_keys, rc_error *error);

/* What to say, in front of the endpoint, when the daemon has not answered. */
const char *rc_monitor_silence(const rc_monitor *monitor);

#endif
