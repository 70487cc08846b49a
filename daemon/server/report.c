#include "daemon/server/report.h"

#include "daemon/base/log.h"
#include "daemon/base/pen.h"

#include <unistd.h>

/* A spec's name comes from its client, and goes into every report. */
enum { NAME_BYTES = 512 };

/* Takes `value`, which may be NULL for want of memory. */
static void put(rc_pen *pen, json_t *object, const char *key, json_t *value) {
    pen->dry |= json_object_set_new(object, key, value) != 0;
}

static json_t *whole(uint64_t number) {
    return json_integer((json_int_t)(number & INT64_MAX));
}

static json_t *text_or_null(rc_pen *pen, const char *text) {
    return rc_pen_json(pen, *text ? text : NULL);
}

/* `idle` names what was not the worker's doing, or is NULL to leave that out. */
static json_t *by_stage(rc_pen *pen, const double *seconds, const char *idle) {
    json_t *object = json_object();
    for (int stage = RC_STAGE_IDLE + 1; stage < RC_STAGE_COUNT; stage++)
        put(pen, object, rc_stage_name((rc_stage)stage), json_real(seconds[stage]));
    if (idle)
        put(pen, object, idle, json_real(seconds[RC_STAGE_IDLE]));
    return object;
}

static void put_figures(rc_pen *pen, json_t *object, const rc_figures *figures) {
    const uint64_t *counts = figures->meter.counts;
    double kernel_seconds = 1e-9 * (double)counts[RC_COUNT_KERNEL_NS];
    double written = (double)counts[RC_COUNT_BATCH_BYTES];
    put(pen, object, "batches", whole(figures->batches));
    put(pen, object, "samples", whole(figures->samples));
    put(pen, object, "wait_seconds", by_stage(pen, figures->waited, "delivery"));
    put(pen, object, "work_seconds", by_stage(pen, figures->meter.seconds, NULL));
    put(pen, object, "cache_hits", whole(counts[RC_COUNT_CACHED_ROWS]));
    put(pen, object, "cache_misses", whole(counts[RC_COUNT_STAGED_ROWS]));
    put(pen, object, "read_bytes", whole(counts[RC_COUNT_READ_BYTES]));
    put(pen, object, "uploaded_bytes", whole(counts[RC_COUNT_UPLOADED_BYTES]));
    put(pen, object, "kernel_seconds", json_real(kernel_seconds));
    put(pen, object, "kernel_bytes", whole(counts[RC_COUNT_BATCH_BYTES]));
    put(pen, object, "kernel_bytes_per_second",
        json_real(kernel_seconds > 0 ? written / kernel_seconds : 0));
}

static json_t *describe_progress(const rc_session *session) {
    if (session->state != RC_SESSION_OPENING && !session->measuring)
        return json_null();
    const rc_progress *progress = rc_worker_progress(session->worker);
    return json_pack("{so so}", "done", whole(progress->done), "total", whole(progress->total));
}

static json_t *describe_client(rc_pen *pen, const rc_session *session, const rc_figures *figures,
                               rc_pace pace) {
    static const char *const states[] = {[RC_SESSION_OPENING] = "opening",
                                         [RC_SESSION_SERVING] = "serving",
                                         [RC_SESSION_ENDING] = "ending"};
    const rc_wire_open *request = &session->request;
    const rc_origin *origin = &session->origin;
    json_t *client = json_object();
    put(pen, client, "client", whole(session->number));
    put(pen, client, "spec",
        rc_pen_json(pen, rc_pen_format(pen, "%.*s", NAME_BYTES, request->spec_name)));
    put(pen, client, "pid", origin->pid ? json_integer(origin->pid) : json_null());
    put(pen, client, "address", text_or_null(pen, origin->address));
    put(pen, client, "key", text_or_null(pen, origin->key));
    put(pen, client, "rank", whole(request->rank));
    put(pen, client, "world", whole(request->world));
    put(pen, client, "batch_size", whole(request->batch_size));
    put(pen, client, "state", json_string(states[session->state]));
    put(pen, client, "stage", json_string(rc_stage_name(figures->meter.stage)));
    put(pen, client, "progress", describe_progress(session));
    put(pen, client, "slots", whole(session->slots.count));
    put(pen, client, "slots_on_loan", whole(rc_slots_count(&session->slots, RC_SLOT_ON_LOAN)));
    put(pen, client, "samples_per_second", json_real(pace.samples_per_second));
    put(pen, client, "waiting_share", json_real(pace.waiting_share));
    put_figures(pen, client, figures);
    return client;
}

static void put_clients(rc_pen *pen, json_t *report, const rc_clients *clients) {
    json_t *list = json_array();
    rc_figures sum = clients->departed;
    double rate = 0;
    for (const rc_session *session = clients->first; session; session = session->next) {
        rc_figures figures = rc_session_figures(session);
        rc_pace pace = session->state == RC_SESSION_SERVING ? rc_account_pace(&session->account)
                                                            : (rc_pace){0};
        rc_figures_add(&sum, &figures);
        rate += pace.samples_per_second;
        rc_pen_append(pen, list, describe_client(pen, session, &figures, pace));
    }
    put(pen, report, "max_clients", whole(clients->most));
    put(pen, report, "clients_connected", whole(rc_clients_count(clients)));
    put(pen, report, "clients_admitted", whole(clients->admitted));
    put(pen, report, "clients_refused", whole(clients->refused));
    put(pen, report, "samples_per_second", json_real(rate));
    put_figures(pen, report, &sum);
    put(pen, report, "clients", list);
}

static void put_memory(rc_pen *pen, json_t *report, const rc_engine *engine) {
    rc_cache_use host = rc_cache_look(engine->host.cache),
                 gpu = rc_cache_look(engine->device.cache);
    const char *form = engine->device.backend->is_gpu ? "{sIsI}" : "{sI}";
    put(pen, report, "memory_limit_bytes",
        json_pack(form, "host", (json_int_t)host.limit, "gpu", (json_int_t)gpu.limit));
    put(pen, report, "buffer_bytes",
        json_pack(form, "host", (json_int_t)host.reserved, "gpu", (json_int_t)gpu.reserved));
    put(pen, report, "cache_bytes",
        json_pack(form, "host", (json_int_t)host.segments, "gpu", (json_int_t)gpu.segments));
}

json_t *rc_report_make(const rc_clients *clients) {
    const rc_engine *engine = clients->services.engine;
    const rc_backend *device = engine->device.backend;
    char uuid[RC_UUID_TEXT_SIZE] = "";
    if (device->is_gpu)
        rc_uuid_text(device->uuid, uuid);
    char view[RC_FS_VIEW_TEXT_SIZE];
    rc_fs_view_text(rc_fs_view_own(), view);
    rc_pen pen = {0};
    json_t *report = json_object();
    put(&pen, report, "version", json_integer(RC_REPORT_VERSION));
    put(&pen, report, "release", json_string(RC_VERSION));
    put(&pen, report, "endpoint", rc_pen_json(&pen, clients->services.router.listener.endpoint));
    put(&pen, report, "pid", json_integer(getpid()));
    put(&pen, report, "device", rc_pen_json(&pen, device->name));
    put(&pen, report, "gpu_uuid", text_or_null(&pen, uuid));
    put(&pen, report, "view", json_string(view));
    put(&pen, report, "on_demand", json_boolean(clients->services.on_demand));
    put(&pen, report, "uptime_seconds", json_real(rc_seconds() - clients->started));
    put_memory(&pen, report, engine);
    put_clients(&pen, report, clients);
    rc_arena_free(&pen.arena);
    if (!pen.dry)
        return report;
    json_decref(report);
    return NULL;
}
