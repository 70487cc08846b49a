#include "daemon/server/server.h"

#include "daemon/base/log.h"
#include "daemon/base/text.h"
#include "daemon/server/claim.h"
#include "daemon/server/session.h"

#include <string.h>
#include <sys/stat.h>

enum { TICK_MS = 250, MAX_CLIENTS = 1024 };

typedef struct server {
    const rc_server_options *options;
    uv_loop_t loop;
    rc_services services;
    rc_claim claim;
    uv_signal_t terminate, interrupt;
    uv_timer_t tick, idle;
    rc_session *sessions;
    unsigned session_count, sessions_ever;
    bool stopping;
} server;

static void close_if_done(server *s) {
    if (!s->stopping || s->sessions || uv_is_closing((uv_handle_t *)&s->services.wake))
        return;
    uv_close((uv_handle_t *)&s->services.wake, NULL);
    uv_close((uv_handle_t *)&s->terminate, NULL);
    uv_close((uv_handle_t *)&s->interrupt, NULL);
    uv_close((uv_handle_t *)&s->tick, NULL);
    uv_close((uv_handle_t *)&s->idle, NULL);
}

/* The endpoint is given up first, so a successor need not wait for the workers. */
static void stop(server *s, const char *reason) {
    if (s->stopping)
        return;
    s->stopping = true;
    rc_error error;
    if (reason) {
        rc_log("stopping: %s", reason);
        rc_error_set(&error, RC_ERROR_CONNECTION, "the daemon has stopped: %s", reason);
        for (rc_session *session = s->sessions; session; session = session->next)
            rc_session_end(session, &error);
    }
    rc_lifelines_close(&s->services.lifelines);
    rc_router_stop(&s->services.router);
    rc_claim_release(&s->claim);
    close_if_done(s);
}

static void on_signal(uv_signal_t *handle, int number) {
    stop(handle->data, number == SIGTERM ? "it got SIGTERM" : "it got SIGINT");
}

static void on_idle(uv_timer_t *handle) {
    stop(handle->data, "it was idle");
}

static void on_tick(uv_timer_t *handle) {
    server *s = handle->data;
    for (rc_session *session = s->sessions; session; session = session->next)
        rc_session_tick(session);
}

/* Without clients no timer repeats, so an idle daemon uses no CPU. */
static void set_timers(server *s) {
    if (s->stopping)
        return;
    if (!s->sessions)
        uv_timer_stop(&s->tick);
    else if (!uv_is_active((uv_handle_t *)&s->tick))
        uv_timer_start(&s->tick, on_tick, TICK_MS, TICK_MS);
    uv_timer_stop(&s->idle);
    if (!s->sessions && !s->services.lifelines.first && s->options->idle_seconds > 0)
        uv_timer_start(&s->idle, on_idle, (uint64_t)(s->options->idle_seconds * 1000), 0);
}

static void on_wake(uv_async_t *handle) {
    server *s = handle->data;
    for (rc_session **link = &s->sessions; *link;) {
        rc_session *session = *link;
        if (rc_session_advance(session)) {
            link = &session->next;
            continue;
        }
        *link = session->next;
        s->session_count--;
        rc_session_free(session);
        set_timers(s);
    }
    close_if_done(s);
}

static void on_lifeline(void *context, uint64_t token, bool ended) {
    server *s = context;
    for (rc_session *session = s->sessions; ended && session; session = session->next)
        if (session->request.token == token)
            rc_session_end(session, NULL);
    set_timers(s);
}

static rc_session *find_session(const server *s, const rc_peer *peer) {
    for (rc_session *session = s->sessions; session; session = session->next)
        if (session->state != RC_SESSION_ENDING && session->peer.size == peer->size &&
            memcmp(session->peer.id, peer->id, peer->size) == 0)
            return session;
    return NULL;
}

static bool greet(server *s, const rc_peer *peer, zmq_msg_t *frame, rc_message_type type,
                  rc_error *error) {
    if (type == RC_MESSAGE_CLOSE)
        return true;
    if (type != RC_MESSAGE_OPEN)
        return rc_fail(error, RC_ERROR_CONNECTION,
                       "the daemon does not know this loader; it may have been restarted");
    if (s->session_count == MAX_CLIENTS)
        return rc_fail(error, RC_ERROR_RESOURCE, "the daemon already has %d clients", MAX_CLIENTS);
    rc_session *session;
    if (!rc_session_open(&s->services, peer, zmq_msg_data(frame), zmq_msg_size(frame),
                         ++s->sessions_ever, &session, error))
        return false;
    session->next = s->sessions;
    s->sessions = session;
    s->session_count++;
    set_timers(s);
    return true;
}

static void on_message(void *context, const rc_peer *peer, zmq_msg_t *frame) {
    server *s = context;
    rc_session *session = find_session(s, peer);
    rc_message message;
    rc_error error;
    bool ok = rc_message_decode(zmq_msg_data(frame), zmq_msg_size(frame), &message, &error);
    if (ok && session)
        rc_session_receive(session, &message);
    else if (session)
        rc_session_end(session, &error);
    else if (!ok || !greet(s, peer, frame, message.type, &error))
        rc_router_send_error(&s->services.router, peer, 0, &error);
    rc_message_release(&message);
}

static bool start_listening(server *s, rc_error *error) {
    const rc_backend *device = s->services.engine->device.backend;
    char fallback[RC_ENDPOINT_SIZE];
    const char *endpoint = s->options->endpoint ? s->options->endpoint : fallback;
    if ((!s->options->endpoint &&
         !rc_endpoint_default(device->is_gpu ? device->uuid : NULL, fallback, error)) ||
        !rc_claim_endpoint(&s->claim, endpoint, error))
        return false;
    /* Only the daemon's user may connect. The lifeline comes last: to clients it means "ready". */
    mode_t mask = umask(0077);
    bool ok =
        rc_router_open(&s->services.router, &s->loop, s->claim.address, on_message, s, error) &&
        (!*s->claim.path || rc_lifelines_open(&s->services.lifelines, &s->loop,
                                              s->claim.lifeline_path, on_lifeline, s, error));
    umask(mask);
    return ok;
}

bool rc_serve(rc_engine *engine, const rc_server_options *options, rc_error *error) {
    server s = {.options = options,
                .services = {.engine = engine, .on_demand = options->idle_seconds > 0}};
    int fault = uv_loop_init(&s.loop);
    if (!fault)
        fault = uv_async_init(&s.loop, &s.services.wake, on_wake);
    if (fault)
        return rc_fail(error, RC_ERROR_RESOURCE, "cannot start the loop: %s", uv_strerror(fault));
    uv_signal_init(&s.loop, &s.terminate);
    uv_signal_init(&s.loop, &s.interrupt);
    uv_timer_init(&s.loop, &s.tick);
    uv_timer_init(&s.loop, &s.idle);
    s.services.wake.data = s.terminate.data = s.interrupt.data = s.tick.data = s.idle.data = &s;
    uv_signal_start(&s.terminate, on_signal, SIGTERM);
    uv_signal_start(&s.interrupt, on_signal, SIGINT);

    bool ok = start_listening(&s, error);
    if (ok) {
        rc_log("ready on %s with %s, up to %s, kernel %s", s.services.router.endpoint,
               engine->device.backend->name,
               rc_size_text(rc_cache_limit(engine->device.cache)).text,
               rc_kernel_name(engine->kernel));
        if (options->on_ready)
            options->on_ready(options->context);
        set_timers(&s);
    } else {
        stop(&s, NULL);
    }
    uv_run(&s.loop, UV_RUN_DEFAULT);
    uv_loop_close(&s.loop);
    rc_router_close(&s.services.router);
    return ok;
}
