#include "daemon/server/report.h"

#include "daemon/base/log.h"
#include "daemon/base/string_builder.h"

#include <unistd.h>

/* A spec's name comes from its client, and goes into every report. */
enum { NAME_BYTES = 512 };

/* Takes `value`, which may be NULL for want of memory. */
static void put(rc_builder *builder, json_t *object, const char *key, json_t *value) {
    builder->failed |= json_object_set_new(object, key, value) != 0;
}

static json_t *whole(uint64_t number) {
    return json_integer((json_int_t)(number & INT64_MAX));
}

static json_t *text_or_null(rc_builder *builder, const char *text) {
    return rc_builder_json(builder, *text ? text : NULL);
}

/* `idle` names what was not the worker's doing, or is NULL to leave that out. */
static json_t *by_phase(rc_builder *builder, const double *seconds, const char *idle) {
    json_t *object = json_object();
    for (int phase = RC_PHASE_IDLE + 1; phase < RC_PHASE_COUNT; phase++)
        put(builder, object, rc_phase_name((rc_phase)phase), json_real(seconds[phase]));
    if (idle)
        put(builder, object, idle, json_real(seconds[RC_PHASE_IDLE]));
    return object;
}

static void put_figures(rc_builder *builder, json_t *object, const rc_figures *figures) {
    const uint64_t *counts = figures->meter.counts;
    double kernel_seconds = 1e-9 * (double)counts[RC_COUNT_KERNEL_NS];
    double written = (double)counts[RC_COUNT_BATCH_BYTES];
    put(builder, object, "batches", whole(figures->batches));
    put(builder, object, "samples", whole(figures->samples));
    put(builder, object, "wait_seconds", by_phase(builder, figures->waited, "delivery"));
    put(builder, object, "work_seconds", by_phase(builder, figures->meter.seconds, NULL));
    put(builder, object, "cache_hits", whole(counts[RC_COUNT_CACHED_ROWS]));
    put(builder, object, "cache_misses", whole(counts[RC_COUNT_STAGED_ROWS]));
    put(builder, object, "read_bytes", whole(counts[RC_COUNT_READ_BYTES]));
    put(builder, object, "uploaded_bytes", whole(counts[RC_COUNT_UPLOADED_BYTES]));
    put(builder, object, "kernel_seconds", json_real(kernel_seconds));
    put(builder, object, "kernel_bytes", whole(counts[RC_COUNT_BATCH_BYTES]));
    put(builder, object, "kernel_bytes_per_second",
        json_real(kernel_seconds > 0 ? written / kernel_seconds : 0));
}

static json_t *describe_progress(const rc_session *session) {
    if (session->state != RC_SESSION_OPENING && !session->measuring)
        return json_null();
    const rc_progress *progress = rc_worker_progress(session->worker);
    return json_pack("{so so}", "done", whole(progress->done), "total", whole(progress->total));
}

static json_t *describe_client(rc_builder *builder, const rc_session *session,
                               const rc_figures *figures, rc_pace pace) {
    static const char *const states[] = {[RC_SESSION_OPENING] = "opening",
                                         [RC_SESSION_SERVING] = "serving",
                                         [RC_SESSION_ENDING] = "ending"};
    const rc_wire_open *request = &session->request;
    const rc_sender *sender = &session->sender;
    json_t *client = json_object();
    put(builder, client, "client", whole(session->number));
    put(builder, client, "spec",
        rc_builder_json(builder,
                        rc_builder_format(builder, "%.*s", NAME_BYTES, request->spec_name)));
    put(builder, client, "pid", sender->pid ? json_integer(sender->pid) : json_null());
    put(builder, client, "address", text_or_null(builder, sender->address));
    put(builder, client, "key", text_or_null(builder, sender->key));
    put(builder, client, "rank", whole(request->rank));
    put(builder, client, "world", whole(request->world));
    put(builder, client, "batch_size", whole(request->batch_size));
    put(builder, client, "state", json_string(states[session->state]));
    put(builder, client, "stage", json_string(rc_phase_name(figures->meter.phase)));
    put(builder, client, "progress", describe_progress(session));
    put(builder, client, "slots", whole(session->slots.count));
    put(builder, client, "slots_on_loan", whole(rc_slots_count(&session->slots, RC_SLOT_ON_LOAN)));
    put(builder, client, "samples_per_second", json_real(pace.samples_per_second));
    put(builder, client, "waiting_share", json_real(pace.waiting_share));
    put_figures(builder, client, figures);
    return client;
}

static void put_clients(rc_builder *builder, json_t *report, const rc_clients *clients) {
    json_t *list = json_array();
    rc_figures sum = clients->departed;
    double rate = 0;
    for (const rc_session *session = clients->first; session; session = session->next) {
        rc_figures figures = rc_session_figures(session);
        rc_pace pace = session->state == RC_SESSION_SERVING ? rc_account_pace(&session->account)
                                                            : (rc_pace){0};
        rc_figures_add(&sum, &figures);
        rate += pace.samples_per_second;
        rc_builder_append(builder, list, describe_client(builder, session, &figures, pace));
    }
    put(builder, report, "max_clients", whole(clients->most));
    put(builder, report, "clients_connected", whole(rc_clients_count(clients)));
    put(builder, report, "clients_admitted", whole(clients->admitted));
    put(builder, report, "clients_refused", whole(clients->refused));
    put(builder, report, "samples_per_second", json_real(rate));
    put_figures(builder, report, &sum);
    put(builder, report, "clients", list);
}

static void put_memory(rc_builder *builder, json_t *report, const rc_engine *engine) {
    rc_cache_use host = rc_cache_look(engine->host.cache),
                 gpu = rc_cache_look(engine->device.cache);
    const char *form = engine->device.backend->is_gpu ? "{sIsI}" : "{sI}";
    put(builder, report, "memory_limit_bytes",
        json_pack(form, "host", (json_int_t)host.limit, "gpu", (json_int_t)gpu.limit));
    put(builder, report, "buffer_bytes",
        json_pack(form, "host", (json_int_t)host.reserved, "gpu", (json_int_t)gpu.reserved));
    put(builder, report, "cache_bytes",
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
    rc_builder builder = {0};
    json_t *report = json_object();
    put(&builder, report, "version", json_integer(RC_REPORT_VERSION));
    put(&builder, report, "release", json_string(RC_VERSION));
    put(&builder, report, "endpoint",
        rc_builder_json(&builder, clients->services.router.listener.endpoint));
    put(&builder, report, "pid", json_integer(getpid()));
    put(&builder, report, "device", rc_builder_json(&builder, device->name));
    put(&builder, report, "gpu_uuid", text_or_null(&builder, uuid));
    put(&builder, report, "view", json_string(view));
    put(&builder, report, "on_demand", json_boolean(clients->services.on_demand));
    put(&builder, report, "uptime_seconds", json_real(rc_seconds() - clients->started));
    put_memory(&builder, report, engine);
    put_clients(&builder, report, clients);
    rc_arena_free(&builder.arena);
    if (!builder.failed)
        return report;
    json_decref(report);
    return NULL;
}
