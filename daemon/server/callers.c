#include "daemon/server/callers.h"

#include "daemon/server/door.h"

#include <stdlib.h>
#include <unistd.h>

static void on_closed(uv_handle_t *handle) {
    free(handle->data);
}

void rc_caller_hang_up(rc_caller *caller) {
    rc_caller **link = &caller->group->first;
    while (*link != caller)
        link = &(*link)->next;
    *link = caller->next;
    if (caller->group->kind->on_hang_up)
        caller->group->kind->on_hang_up(caller);
    uv_close((uv_handle_t *)&caller->poll, on_closed);
    rc_door_hang_up(caller->fd);
}

/* One a turn, so that those whom the door has shown out are closed in between. */
static void on_knock(uv_poll_t *handle, int status, int events) {
    (void)status, (void)events;
    rc_callers *callers = handle->data;
    int fd = rc_door_accept(callers->listener.fd);
    if (fd < 0)
        return;
    rc_caller *caller = calloc(1, callers->kind->size);
    if (!caller || uv_poll_init(handle->loop, &caller->poll, fd) != 0) {
        free(caller);
        rc_door_hang_up(fd);
        return;
    }
    caller->poll.data = caller;
    caller->fd = fd;
    caller->group = callers;
    caller->next = callers->first;
    callers->first = caller;
    callers->kind->on_arrival(caller);
}

bool rc_callers_open(rc_callers *callers, uv_loop_t *loop, const char *endpoint,
                     const rc_caller_kind *kind, rc_error *error) {
    if (!rc_listener_open(&callers->listener, endpoint, error))
        return false;
    int fault = uv_poll_init(loop, &callers->poll, callers->listener.fd);
    if (fault) {
        rc_listener_withdraw(&callers->listener);
        close(callers->listener.fd);
        return rc_fail(error, RC_ERROR_RESOURCE, "cannot poll: %s", uv_strerror(fault));
    }
    callers->kind = kind;
    callers->poll.data = callers;
    uv_poll_start(&callers->poll, UV_READABLE, on_knock);
    return true;
}

void rc_callers_close(rc_callers *callers) {
    if (!callers->kind)
        return;
    rc_listener_withdraw(&callers->listener);
    uv_close((uv_handle_t *)&callers->poll, NULL);
    close(callers->listener.fd);
    while (callers->first)
        rc_caller_hang_up(callers->first);
    callers->kind = NULL;
}
