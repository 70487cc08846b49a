#include "daemon/server/socket_watch.h"

#include <stdio.h>

/* The first lets `rm -r` finish with the folder. */
enum { SETTLE_MS = 200, RETRY_MS = 1000 };

static void on_delay(uv_timer_t *handle);

static void on_event(uv_fs_event_t *handle, const char *name, int events, int status) {
    (void)name, (void)events, (void)status;
    rc_socket_watch *watch = handle->data;
    if (!uv_is_active((uv_handle_t *)&watch->delay))
        uv_timer_start(&watch->delay, on_delay, SETTLE_MS, 0);
}

static void watch_files(rc_socket_watch *watch, bool are_in_place) {
    for (int i = 0; i < 2; i++) {
        uv_fs_event_stop(&watch->events[i]);
        are_in_place =
            are_in_place && uv_fs_event_start(&watch->events[i], on_event, watch->paths[i], 0) == 0;
    }
    if (!are_in_place)
        uv_timer_start(&watch->delay, on_delay, RETRY_MS, 0);
}

static void on_delay(uv_timer_t *handle) {
    rc_socket_watch *watch = handle->data;
    watch_files(watch, watch->restore(watch->context));
}

void rc_socket_watch_open(rc_socket_watch *watch, uv_loop_t *loop, const char *path,
                          rc_socket_restorer *restore, void *context) {
    *watch = (rc_socket_watch){.restore = restore, .context = context};
    uv_timer_init(loop, &watch->delay);
    watch->delay.data = watch;
    for (int i = 0; i < 2; i++) {
        snprintf(watch->paths[i], sizeof watch->paths[i], "%s%s", path,
                 i ? RC_LIFELINE_SUFFIX : "");
        uv_fs_event_init(loop, &watch->events[i]);
        watch->events[i].data = watch;
    }
    watch_files(watch, true);
}

void rc_socket_watch_close(rc_socket_watch *watch) {
    if (!watch->restore)
        return;
    uv_close((uv_handle_t *)&watch->delay, NULL);
    for (int i = 0; i < 2; i++)
        uv_close((uv_handle_t *)&watch->events[i], NULL);
    watch->restore = NULL;
}
