/* The plain connections of one listener, on the loop. */
#ifndef RC_SERVER_CONNECTIONS_H
#define RC_SERVER_CONNECTIONS_H

#include "daemon/server/listener.h"

#include <uv.h>

typedef struct rc_connections rc_connections;

/* The start of the owner's own struct, which is allocated zeroed and freed after the hang-up. */
typedef struct rc_connection {
    uv_poll_t poll;
    int fd;
    rc_connections *group;
    struct rc_connection *next;
} rc_connection;

typedef struct rc_connection_kind {
    size_t size;
    void (*on_arrival)(rc_connection *connection); /* starts `poll`, or hangs up */
    void (*on_hang_up)(rc_connection *connection); /* optional */
} rc_connection_kind;

/* Starts out zeroed, and may be closed in that state. */
struct rc_connections {
    rc_listener listener;
    uv_poll_t poll;
    const rc_connection_kind *kind; /* NULL unless it listens */
    rc_connection *first;
};

bool rc_connections_open(rc_connections *connections, uv_loop_t *loop, const char *endpoint,
                         const rc_connection_kind *kind, rc_error *error);
void rc_connections_close(rc_connections *connections);

/* Listens again if its ipc socket's file has gone. */
bool rc_connections_restore(rc_connections *connections, rc_error *error);

void rc_connection_hang_up(rc_connection *connection);

#endif
