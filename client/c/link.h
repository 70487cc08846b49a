/* The connection to a daemon: a ZeroMQ DEALER and, on ipc, its lifeline. */
#pragma once

#include "client/c/lifeline.h"
#include "client/c/monitor.h"
#include "proto/endpoint.h"
#include "proto/keys.h"
#include "proto/wire.h"

#include <zmq.h>

typedef struct rc_link {
    char endpoint[RC_ENDPOINT_SIZE];
    rc_client_keys keys;
    rc_waiter waiter;
    bool was_ever_heard;
    /* The rest belongs to one connection. */
    void *zmq, *socket;
    rc_monitor monitor;
    rc_lifeline lifeline;
    bool was_heard;
    bool is_lost;       /* the daemon has died or let go, so connecting again may help */
    char stuck_on[600]; /* the file that its last message said it waits for; or empty */
} rc_link;

/* A message with the parts that it points into. */
typedef struct rc_incoming {
    bool arrived;
    rc_message message;
    zmq_msg_t head, payload;
} rc_incoming;

/* Takes the endpoint, if there is one, and the keys. The link may be closed after a failure too. */
bool rc_link_init(rc_link *link, const rc_options *options, rc_error *error);

/* Waits for a daemon at an ipc endpoint, unless the lifeline has reached one already. */
bool rc_link_reach(rc_link *link, rc_error *error);

/* Close it after a failure too. It can then be opened again. */
bool rc_link_open(rc_link *link, rc_error *error);

/* `inherited` says that this is a forked child, which must leave the parent's ZeroMQ alone. */
void rc_link_close(rc_link *link, bool inherited);

bool rc_link_send(rc_link *link, const rc_message *message, rc_error *error);

/* Waits at most `wait_ms`, and leaves `arrived` false if nothing came. It takes ALIVE itself, and
 * fails on an ERROR that ends the connection, on the daemon's death and, if an answer is `owed`, on
 * its silence. */
bool rc_link_receive(rc_link *link, int wait_ms, bool owed, rc_incoming *incoming, rc_error *error);

/* Waits for the answer to OPEN or STATUS, and fails unless it has this type. */
bool rc_link_await(rc_link *link, rc_message_type type, rc_incoming *incoming, rc_error *error);

void rc_incoming_close(rc_incoming *incoming);
