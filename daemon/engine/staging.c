#include "daemon/engine/staging.h"

#include "daemon/engine/transfer.h"

#include <stdlib.h>

/* Long reads are cut to about these sizes, so that they keep several threads busy. */
enum { READ_BYTES = 256 << 10, CHUNKED_READ_BYTES = 4 << 20 };

/* The bus takes longer over so many bytes than the kernels do. */
enum { LONG_UPLOAD_BYTES = 1 << 20 };

bool rc_staging_open(rc_staging *staging, rc_engine *engine, size_t bytes, rc_error *error) {
    return rc_staging_open_in(staging, engine, NULL, bytes, error);
}

bool rc_staging_open_in(rc_staging *staging, rc_engine *engine, rc_queue *queue, size_t bytes,
                        rc_error *error) {
    rc_backend *device = engine->device.backend;
    *staging = (rc_staging){.engine = engine,
                            .queue = queue,
                            .owns_queue = !queue,
                            .is_cold = true,
                            .bytes = rc_staging_align(bytes)};
    if ((!queue && !device->ops->queue_open(device, &staging->queue, error)) ||
        !rc_buffer_open(&staging->on_device, engine->device, RC_BUFFER_PRIVATE, staging->bytes,
                        error) ||
        (device->is_gpu &&
         !rc_buffer_open_staged(&staging->on_host, engine->host, device, staging->bytes, error)))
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
    staging->back = staging->sent = staging->bytes;
    staging->read_count = 0;
}

static bool note(rc_staging *staging, rc_read read, rc_error *error) {
    if (staging->read_count == staging->read_capacity) {
        size_t capacity = 2 * staging->read_capacity + 64;
        rc_read *reads = realloc(staging->reads, capacity * sizeof *reads);
        if (!reads)
            return rc_fail_memory(error);
        staging->reads = reads;
        staging->read_capacity = capacity;
    }
    staging->reads[staging->read_count++] = read;
    return true;
}

bool rc_staging_add_read(rc_staging *staging, const rc_stream *stream, rc_rows rows, void *out,
                         rc_error *error) {
    size_t row_bytes = rc_row_bytes(&stream->view.row);
    size_t bytes = stream->view.array.offset >= 0 ? READ_BYTES : CHUNKED_READ_BYTES;
    int32_t most = (int32_t)(bytes / row_bytes) + 1;
    for (int64_t done = 0; done < rows.count; done += most) {
        rc_rows part = rc_rows_part(rows, (int32_t)done, most);
        if (!note(staging, (rc_read){stream, part, (char *)out + done * row_bytes}, error))
            return false;
    }
    return true;
}

/* Does the reads, and on a GPU uploads the buffer from `begin` to `end`. */
static bool transfer(rc_staging *staging, size_t begin, size_t end, void *to, rc_error *error) {
    size_t bytes = staging->engine->device.backend->is_gpu ? end - begin : 0;
    rc_transfer job = {
        staging->reads, staging->read_count, staging->queue, staging->host + begin, to, bytes};
    staging->read_count = 0;
    staging->uploading += bytes;
    return rc_transfer_run(staging->engine, &job, &staging->is_cold, error);
}

bool rc_staging_read(rc_staging *staging, rc_error *error) {
    size_t end = staging->sent;
    staging->sent = staging->back;
    return transfer(staging, staging->back, end,
                    rc_staging_on_device(staging, staging->host + staging->back), error);
}

bool rc_staging_send(rc_staging *staging, void *to, rc_error *error) {
    return transfer(staging, 0, staging->front, to, error);
}

bool rc_staging_upload(rc_staging *staging, rc_error *error) {
    return rc_staging_read(staging, error) &&
           rc_staging_send(staging, staging->on_device.memory.base, error);
}

bool rc_staging_wait(rc_staging *staging, rc_error *error) {
    rc_meter *meter = staging->engine->meter;
    rc_stage before = rc_meter_enter(
        meter, staging->uploading >= LONG_UPLOAD_BYTES ? RC_STAGE_UPLOAD : RC_STAGE_KERNELS);
    double seconds = 0;
    bool ok = staging->engine->device.backend->ops->wait(staging->queue, &seconds, error);
    staging->uploading = 0;
    rc_meter_add(meter, RC_COUNT_KERNEL_NS, (uint64_t)(seconds * 1e9));
    rc_meter_enter(meter, before);
    return ok;
}
