#include "daemon/server/server.h"

#include "daemon/base/log.h"
#include "daemon/base/text.h"
#include "daemon/server/descriptors.h"
#include "daemon/server/dispatch.h"
#include "daemon/server/endpoint_lock.h"
#include "daemon/server/scrape.h"
#include "daemon/server/socket_watch.h"
#include "daemon/server/watchdog.h"

#include <stdlib.h>

enum {
    TICK_MS = 250,
    OWN_DESCRIPTORS = 24 /* for libuv, ZeroMQ, the listeners and one loader */
};

typedef struct server {
    const rc_server_options *options;
    uv_loop_t loop;
    rc_endpoint_lock lock;
    rc_socket_watch watch;
    bool is_displaced; /* its socket files have gone, and could not be put back */
    rc_clients clients;
    rc_scrape scrape;
    uv_poll_t signals;
    uv_timer_t tick, idle;
    bool stopping;
} server;

bool rc_server_check(const rc_server_options *options, const char *data_root, rc_error *error) {
    bool local = true;
    if (options->endpoint && !rc_listener_is_local(options->endpoint, &local, error))
        return false;
    if (!local && !(options->keys && data_root))
        return rc_fail(error, RC_ERROR_USAGE,
                       "other machines can reach %s, so it needs %s%s%s; see robocached keygen "
                       "--help",
                       options->endpoint, options->keys ? "" : "--key and --allow",
                       options->keys || data_root ? "" : ", and ", data_root ? "" : "--data-root");
    if (options->endpoint && !rc_endpoint_path(options->endpoint) && !options->keys)
        return rc_fail(error, RC_ERROR_USAGE,
                       "every user of this machine can reach %s, so it needs --key and --allow; "
                       "see robocached keygen --help, or listen on ipc://PATH",
                       options->endpoint);
    if (!options->metrics)
        return true;
    return rc_listener_is_local(options->metrics, &local, error) &&
           (local || rc_fail(error, RC_ERROR_USAGE,
                             "HTTP has no keys, so --metrics takes ipc or loopback, not %s",
                             options->metrics));
}

static void leave_if_done(server *s) {
    if (s->stopping && !s->clients.first)
        uv_stop(&s->loop);
}

/* The endpoint is given up before the clients hear, so that they find only its successor, which
 * need not wait for the workers. */
static void stop(server *s, const char *reason) {
    rc_services *services = &s->clients.services;
    s->stopping = true;
    rc_watchdog_arm(reason ? EXIT_SUCCESS : EXIT_FAILURE);
    rc_socket_watch_close(&s->watch);
    rc_scrape_close(&s->scrape);
    rc_listener_withdraw(&services->lifelines.listener);
    rc_listener_withdraw(&services->router.listener);
    rc_endpoint_lock_release(&s->lock);
    if (reason) {
        rc_error error;
        rc_log("stopping: %s", reason);
        rc_error_set(&error, RC_ERROR_CONNECTION, "the daemon has stopped: %s", reason);
        for (rc_session *session = s->clients.first; session; session = session->next)
            rc_session_end(session, &error);
    }
    rc_router_stop(&services->router);
    uv_close((uv_handle_t *)&s->signals, NULL);
    uv_close((uv_handle_t *)&s->tick, NULL);
    uv_close((uv_handle_t *)&s->idle, NULL);
    leave_if_done(s);
}

static void on_signal(uv_poll_t *handle, int status, int events) {
    (void)status, (void)events;
    stop(handle->data, rc_watchdog_signal() == SIGTERM ? "it got SIGTERM" : "it got SIGINT");
}

static void on_idle(uv_timer_t *handle) {
    stop(handle->data, "it was idle");
}

/* It repeats only while a client waits for something, so an idle daemon uses no CPU. */
static void on_tick(uv_timer_t *handle) {
    server *s = handle->data;
    bool needed = false;
    for (rc_session *session = s->clients.first; session; session = session->next)
        needed |= rc_session_tick(session);
    if (!needed)
        uv_timer_stop(handle);
}

/* Asking for the status does not count as use. */
static void set_timers(server *s) {
    if (s->stopping)
        return;
    bool has_clients = rc_clients_count(&s->clients) > 0;
    if (has_clients && !uv_is_active((uv_handle_t *)&s->tick))
        uv_timer_start(&s->tick, on_tick, TICK_MS, TICK_MS);
    if (has_clients || s->clients.services.lifelines.first)
        uv_timer_stop(&s->idle);
    else if (s->options->idle_seconds > 0 && !uv_is_active((uv_handle_t *)&s->idle))
        uv_timer_start(&s->idle, on_idle, (uint64_t)(s->options->idle_seconds * 1000), 0);
}

static void on_wake(uv_async_t *handle) {
    server *s = handle->data;
    rc_clients_advance(&s->clients);
    set_timers(s);
    leave_if_done(s);
}

static void on_lifeline(void *context, uint64_t token, bool ended) {
    server *s = context;
    if (ended)
        rc_clients_lose_lifeline(&s->clients, token);
    set_timers(s);
}

static void on_message(void *context, const rc_arrival *arrival) {
    server *s = context;
    rc_dispatch(&s->clients, arrival);
    set_timers(s);
}

/* Its clients go on in any case. Without the lock, it leaves new ones to another daemon. */
static bool restore_sockets(void *context) {
    server *s = context;
    rc_services *services = &s->clients.services;
    rc_lifelines *lifelines = &services->lifelines;
    if (rc_listener_is_in_place(&services->router.listener) &&
        rc_listener_is_in_place(&lifelines->listener))
        return true;
    rc_error error;
    char folder[RC_FOLDER_SIZE];
    bool is_default = !s->options->endpoint || services->on_demand;
    bool ok = (!is_default || rc_endpoint_folder(folder, &error)) &&
              rc_endpoint_lock_renew(&s->lock, &error) &&
              rc_router_restore(&services->router, &error) &&
              rc_lifelines_restore(lifelines, &error);
    if (ok)
        rc_log("its socket was deleted; listening again");
    else if (!s->is_displaced)
        rc_log("its socket was deleted, and it cannot listen again yet: %s", error.message);
    if (!ok)
        rc_endpoint_lock_release(&s->lock);
    else if (!rc_scrape_restore(&s->scrape, &error))
        rc_log("the metrics' socket was deleted: %s", error.message);
    s->is_displaced = !ok;
    return ok;
}

/* The lifeline comes last: to clients it means "ready". */
static bool start_listening(server *s, rc_error *error) {
    const rc_server_options *options = s->options;
    rc_services *services = &s->clients.services;
    const rc_backend *device = services->engine->device.backend;
    char fallback[RC_ENDPOINT_SIZE];
    const char *endpoint = options->endpoint ? options->endpoint : fallback;
    return (options->endpoint ||
            rc_endpoint_default(device->is_gpu ? device->uuid : NULL, fallback, error)) &&
           rc_endpoint_lock_take(&s->lock, endpoint, error) &&
           rc_router_open(&services->router, &s->loop, endpoint, options->keys, on_message, s,
                          error) &&
           (!options->metrics ||
            rc_scrape_open(&s->scrape, &s->loop, options->metrics, &s->clients, error)) &&
           (!rc_endpoint_path(endpoint) ||
            rc_lifelines_open(&services->lifelines, &s->loop, endpoint, on_lifeline, s, error));
}

static void say_ready(const server *s) {
    const rc_server_options *options = s->options;
    const rc_engine *engine = s->clients.services.engine;
    const char *endpoint = s->clients.services.router.listener.endpoint;
    if (options->metrics)
        rc_log("metrics on %s", s->scrape.listener.endpoint);
    if (options->keys)
        rc_log("keys allowed: %zu", options->keys->allowed_count);
    rc_log("ready on %s with %s, up to %s, kernel %s", endpoint, engine->device.backend->name,
           rc_size_text(rc_cache_limit(engine->device.cache)).text, rc_kernel_name(engine->kernel));
    if (options->on_ready)
        options->on_ready(options->context, endpoint);
}

static bool open_loop(server *s, rc_error *error) {
    uv_async_t *wake = &s->clients.services.wake;
    int fault = uv_loop_init(&s->loop);
    if (!fault)
        fault = uv_async_init(&s->loop, wake, on_wake);
    if (!fault)
        fault = uv_poll_init(&s->loop, &s->signals, rc_watchdog_fd());
    if (fault)
        return rc_fail(error, RC_ERROR_RESOURCE, "cannot start the loop: %s", uv_strerror(fault));
    uv_timer_init(&s->loop, &s->tick);
    uv_timer_init(&s->loop, &s->idle);
    wake->data = s->signals.data = s->tick.data = s->idle.data = s;
    uv_poll_start(&s->signals, UV_READABLE, on_signal);
    return true;
}

bool rc_serve(rc_engine *engine, const rc_server_options *options, rc_error *error) {
    server s = {
        .options = options,
        .clients = {.services = {.engine = engine, .on_demand = options->idle_seconds > 0},
                    .most = options->max_clients ? (unsigned)options->max_clients
                                                 : RC_DEFAULT_MAX_CLIENTS,
                    .started = rc_seconds()},
    };
    if (!rc_descriptors_check(OWN_DESCRIPTORS + RC_SPARE_DESCRIPTORS, error) ||
        !open_loop(&s, error))
        return false;
    bool ok = start_listening(&s, error);
    if (ok) {
        const char *path = rc_endpoint_path(s.clients.services.router.listener.endpoint);
        if (path)
            rc_socket_watch_open(&s.watch, &s.loop, path, restore_sockets, &s);
        say_ready(&s);
        uv_update_time(&s.loop);
        set_timers(&s);
    } else {
        stop(&s, NULL);
    }
    uv_run(&s.loop, UV_RUN_DEFAULT);
    /* In this order a client reads why the daemon has stopped before it sees that it has. */
    rc_router_close(&s.clients.services.router);
    rc_lifelines_close(&s.clients.services.lifelines);
    uv_close((uv_handle_t *)&s.clients.services.wake, NULL);
    uv_run(&s.loop, UV_RUN_DEFAULT);
    uv_loop_close(&s.loop);
    return ok;
}
