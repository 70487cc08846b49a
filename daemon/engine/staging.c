#include "daemon/engine/staging.h"

#include <stdlib.h>

typedef struct rc_staged_read {
    const rc_stream *stream;
    rc_rows rows;
    void *out;
} staged_read;

bool rc_staging_open(rc_staging *staging, rc_engine *engine, size_t bytes, rc_error *error) {
    return rc_staging_open_in(staging, engine, NULL, bytes, error);
}

bool rc_staging_open_in(rc_staging *staging, rc_engine *engine, rc_queue *queue, size_t bytes,
                        rc_error *error) {
    rc_backend *device = engine->device.backend;
    *staging = (rc_staging){
        .engine = engine, .queue = queue, .owns_queue = !queue, .bytes = rc_staging_align(bytes)};
    if ((!queue && !device->ops->queue_open(device, &staging->queue, error)) ||
        !rc_buffer_open(&staging->on_device, engine->device, RC_BUFFER_PRIVATE, staging->bytes,
                        error) ||
        (device->is_gpu &&
         !rc_buffer_open_pinned(&staging->on_host, engine->host, device, staging->bytes, error)))
        return false;
    staging->host = (device->is_gpu ? &staging->on_host : &staging->on_device)->memory.base;
    rc_staging_reset(staging);
    return true;
}

void rc_staging_close(rc_staging *staging) {
    if (staging->owns_queue && staging->queue)
        staging->engine->device.backend->ops->queue_close(staging->queue);
    rc_buffer_close(&staging->on_host);
    rc_buffer_close(&staging->on_device);
    free(staging->reads);
    *staging = (rc_staging){0};
}

void rc_staging_reset(rc_staging *staging) {
    staging->front = 0;
    staging->back = staging->bytes;
    staging->read_count = 0;
}

bool rc_staging_add_read(rc_staging *staging, const rc_stream *stream, rc_rows rows, void *out,
                         rc_error *error) {
    if (staging->read_count == staging->read_capacity) {
        size_t capacity = 2 * staging->read_capacity + 64;
        staged_read *reads = realloc(staging->reads, capacity * sizeof *reads);
        if (!reads)
            return rc_fail_memory(error);
        staging->reads = reads;
        staging->read_capacity = capacity;
    }
    staging->reads[staging->read_count++] = (staged_read){stream, rows, out};
    rc_meter_add(staging->engine->meter, RC_COUNT_READ_BYTES,
                 rows.count * rc_row_bytes(&stream->view.row));
    return true;
}

static bool read_one(void *context, int64_t index, rc_error *error) {
    const rc_staging *staging = context;
    const staged_read *read = &staging->reads[index];
    return rc_stream_read(staging->engine->store, read->stream, read->rows, read->out, error);
}

bool rc_staging_read(rc_staging *staging, rc_error *error) {
    if (staging->read_count == 0)
        return true;
    rc_stage before = rc_meter_enter(staging->engine->meter, RC_STAGE_READ);
    bool ok = rc_pool_try(staging->engine->pool, (int32_t)staging->read_count, read_one, staging,
                          NULL, error);
    staging->read_count = 0;
    rc_meter_enter(staging->engine->meter, before);
    return ok;
}

static bool upload_range(rc_staging *staging, size_t begin, size_t end, rc_error *error) {
    const char *from = staging->host + begin;
    rc_meter_add(staging->engine->meter, RC_COUNT_UPLOADED_BYTES, end - begin);
    return begin == end ||
           staging->engine->device.backend->ops->copy(
               staging->queue, rc_staging_on_device(staging, from), from, end - begin, error);
}

bool rc_staging_upload(rc_staging *staging, rc_error *error) {
    return !staging->engine->device.backend->is_gpu ||
           (upload_range(staging, 0, staging->front, error) &&
            upload_range(staging, staging->back, staging->bytes, error));
}
