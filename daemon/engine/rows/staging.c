#include "daemon/engine/rows/staging.h"

#include "daemon/engine/rows/transfer.h"

#include <stdlib.h>

/* Decoding takes far longer than reading, whatever size the container prefers. */
enum { DECODED_READ_BYTES = 256 << 10 };

/* The bus is slow with shorter copies, so the cores gather those into the buffer first. */
enum { STRAIGHT_BYTES = 96 << 10 };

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
         !rc_buffer_open_pinned(&staging->on_host, engine->host, RC_BUFFER_PRIVATE, device,
                                staging->bytes, error)))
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
    free(staging->copies);
    *staging = (rc_staging){0};
}

void rc_staging_reset(rc_staging *staging) {
    staging->front = 0;
    staging->back = staging->sent = staging->bytes;
    staging->read_count = staging->copy_count = 0;
}

/* Returns the list, with room for one more than `count`; or NULL, and it stays as it was. */
static void *grown(void *list, size_t count, size_t *capacity, size_t size) {
    if (count < *capacity)
        return list;
    void *larger = reallocarray(list, 2 * count + 64, size);
    *capacity = larger ? 2 * count + 64 : *capacity;
    return larger;
}

bool rc_staging_add_read(rc_staging *staging, rc_read read, rc_error *error) {
    const rc_view *view = &read.stream->view;
    size_t row_bytes = rc_row_bytes(&view->row);
    /* Long reads are cut, so that they keep several threads busy. */
    size_t bytes = view->codec ? DECODED_READ_BYTES : (size_t)view->array.read_bytes;
    int32_t most = (int32_t)(bytes / row_bytes) + 1;
    for (int64_t done = 0; done < read.rows.count; done += most) {
        rc_read *reads =
            grown(staging->reads, staging->read_count, &staging->read_capacity, sizeof *reads);
        if (!reads)
            return rc_fail_memory(error);
        staging->reads = reads;
        reads[staging->read_count++] =
            (rc_read){read.stream, rc_rows_part(read.rows, (int32_t)done, most),
                      (char *)read.out + done * row_bytes, read.held};
    }
    return true;
}

bool rc_staging_add_rows(rc_staging *staging, const rc_stream *stream, rc_rows rows,
                         const char *held, const void **on_device, rc_error *error) {
    size_t row_bytes = rc_row_bytes(&stream->view.row), bytes = rows.count * row_bytes;
    bool straight =
        held && (rc_rows_run(rows, 0) == rows.count ? bytes : row_bytes) >= STRAIGHT_BYTES;
    void *out = straight ? rc_staging_take_front(staging, rc_staging_align(bytes))
                         : rc_staging_take_back(staging, bytes);
    char *to = rc_staging_on_device(staging, out);
    *on_device = to;
    if (!straight)
        return rc_staging_add_read(staging, (rc_read){stream, rows, out, held}, error);
    for (int32_t done = 0, length; done < rows.count; done += length) {
        rc_copy *copies =
            grown(staging->copies, staging->copy_count, &staging->copy_capacity, sizeof *copies);
        if (!copies)
            return rc_fail_memory(error);
        staging->copies = copies;
        length = rc_rows_run(rows, done);
        copies[staging->copy_count++] = (rc_copy){
            to + done * row_bytes, held + rc_rows_at(rows, done) * row_bytes, length * row_bytes};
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

static bool queue_copies(rc_staging *staging, rc_error *error) {
    size_t count = staging->copy_count, bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += staging->copies[i].bytes;
    staging->copy_count = 0;
    staging->uploading += bytes;
    rc_meter_add(staging->engine->meter, RC_COUNT_UPLOADED_BYTES, bytes);
    rc_phase before = rc_meter_enter(staging->engine->meter, RC_PHASE_UPLOAD);
    bool ok = staging->engine->device.backend->ops->copy_list(staging->queue, staging->copies,
                                                              count, error);
    rc_meter_enter(staging->engine->meter, before);
    return ok;
}

bool rc_staging_read(rc_staging *staging, rc_error *error) {
    if (staging->copy_count > 0 && !queue_copies(staging, error))
        return false;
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
    rc_phase before = rc_meter_enter(
        meter, staging->uploading >= LONG_UPLOAD_BYTES ? RC_PHASE_UPLOAD : RC_PHASE_KERNELS);
    double seconds = 0;
    bool ok = staging->engine->device.backend->ops->wait(staging->queue, &seconds, error);
    staging->uploading = 0;
    rc_meter_add(meter, RC_COUNT_KERNEL_NS, (uint64_t)(seconds * 1e9));
    rc_meter_enter(meter, before);
    return ok;
}
