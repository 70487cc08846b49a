#include "daemon/server/connections.h"

#include "daemon/server/acceptor.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static void on_closed(uv_handle_t *handle) {
    free(handle->data);
}

void rc_connection_hang_up(rc_connection *connection) {
    rc_connection **link = &connection->group->first;
    while (*link != connection)
        link = &(*link)->next;
    *link = connection->next;
    if (connection->group->kind->on_hang_up)
        connection->group->kind->on_hang_up(connection);
    uv_close((uv_handle_t *)&connection->poll, on_closed);
    rc_acceptor_hang_up(connection->fd);
}

/* One a turn, so that those that the acceptor has shut down are closed in between. */
static void on_pending(uv_poll_t *handle, int status, int events) {
    (void)status, (void)events;
    rc_connections *connections = handle->data;
    int fd = rc_acceptor_accept(connections->listener.fd);
    if (fd < 0)
        return;
    rc_connection *connection = calloc(1, connections->kind->size);
    if (!connection || uv_poll_init(handle->loop, &connection->poll, fd) != 0) {
        free(connection);
        rc_acceptor_hang_up(fd);
        return;
    }
    connection->poll.data = connection;
    connection->fd = fd;
    connection->group = connections;
    connection->next = connections->first;
    connections->first = connection;
    connections->kind->on_arrival(connection);
}

bool rc_connections_open(rc_connections *connections, uv_loop_t *loop, const char *endpoint,
                         const rc_connection_kind *kind, rc_error *error) {
    if (!rc_listener_open(&connections->listener, endpoint, error))
        return false;
    int fault = uv_poll_init(loop, &connections->poll, connections->listener.fd);
    if (fault) {
        rc_listener_withdraw(&connections->listener);
        close(connections->listener.fd);
        return rc_fail(error, RC_ERROR_RESOURCE, "cannot poll: %s", uv_strerror(fault));
    }
    connections->kind = kind;
    connections->poll.data = connections;
    uv_poll_start(&connections->poll, UV_READABLE, on_pending);
    return true;
}

bool rc_connections_restore(rc_connections *connections, rc_error *error) {
    rc_listener *listener = &connections->listener;
    int polled = listener->fd;
    if (!rc_endpoint_path(listener->endpoint) || rc_listener_is_in_place(listener))
        return true;
    if (!rc_listener_reopen(listener, error))
        return false;
    /* The handle is tied to its descriptor's number. */
    uv_poll_stop(&connections->poll);
    dup3(listener->fd, polled, O_CLOEXEC);
    close(listener->fd);
    listener->fd = polled;
    uv_poll_start(&connections->poll, UV_READABLE, on_pending);
    return true;
}

void rc_connections_close(rc_connections *connections) {
    if (!connections->kind)
        return;
    rc_listener_withdraw(&connections->listener);
    uv_close((uv_handle_t *)&connections->poll, NULL);
    close(connections->listener.fd);
    while (connections->first)
        rc_connection_hang_up(connections->first);
    connections->kind = NULL;
}
