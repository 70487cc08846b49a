#include "daemon/survey/check/audit.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TASKS = 1024, TASK_BYTES = 4 << 20, TASK_PACKETS = 32 };

typedef struct rc_audit_task {
    const rc_stream *stream;
    const char *episode; /* NULL unless its rows are frames to be judged */
    rc_stream_audit *total, own;
    rc_rows rows;
    rc_builder builder;
    rc_names faults;
    int32_t run_end; /* the row after the last that failed */
    int32_t run_rows;
    const char *run_fault;
} task;

typedef struct reader {
    rc_store *store;
    task *task;
    void *buffer; /* for all of the task's rows, or one frame */
    rc_error *error;
} reader;

/* Where HDF5 reads for us, each row of a bad chunk fails on its own, so neighbours are merged. */
static bool note_fault(const reader *r, int32_t first, int32_t count) {
    task *t = r->task;
    const rc_view *view = &t->stream->view;
    if (r->error->status != RC_ERROR_DATA)
        return false;
    if (t->faults.count && first == t->run_end && !view->codec && !view->array.is_chunked) {
        t->run_rows += count;
    } else {
        rc_builder_add(&t->builder, &t->faults,
                       t->run_fault = rc_builder_copy(&t->builder, r->error->message));
        t->run_rows = 0;
    }
    t->run_end = first + count;
    return true;
}

static void end_run(task *t) {
    if (t->run_rows && !t->builder.failed)
        t->faults.names[t->faults.count - 1] =
            rc_builder_format(&t->builder, "%s; nor the next %s", t->run_fault,
                              rc_builder_count(&t->builder, t->run_rows, "row"));
    t->run_rows = 0;
}

static void note_values(const reader *r, rc_rows rows) {
    const rc_stream *stream = r->task->stream;
    const rc_view *view = &stream->view;
    size_t at = 0;
    for (int32_t i = 0; rc_dtype_is_float(view->row.dtype) && i < rows.count; i++) {
        bool nan = false, infinite = false;
        for (size_t end = at + (size_t)view->row.elements; at < end; at++) {
            double value = rc_element_double(r->buffer, view->row.dtype, at);
            nan |= isnan(value) != 0;
            infinite |= isinf(value) != 0;
        }
        rc_spot spot = {view->array.file->path, view->array.path,
                        view->array.first_row + rc_timeline_row(&stream->timeline, rows.first + i)};
        if (nan)
            rc_sighting_note(&r->task->own.nans, spot, 1, 0);
        if (infinite)
            rc_sighting_note(&r->task->own.infinities, spot, 1, 0);
    }
}

static void note_frames(const reader *r, int32_t count) {
    task *t = r->task;
    size_t bytes = rc_row_bytes(&t->stream->view.row);
    for (int32_t i = 0; t->episode && i < count; i++)
        rc_blank_frames_add(&t->own.frames, t->stream, (const uint8_t *)r->buffer + i * bytes);
}

static bool read_rows(const reader *r, int32_t first, int32_t count, rc_error *error) {
    return rc_stream_read(r->store, r->task->stream, (rc_rows){NULL, first, count}, r->buffer,
                          error);
}

/* A chunk's fault names all its rows, so where both ends fail alike, they share one. */
static bool is_one_fault(const reader *r, int32_t first, int32_t count) {
    rc_error last;
    return count == 1 ||
           (!read_rows(r, first + count - 1, 1, &last) && !read_rows(r, first, 1, r->error) &&
            strcmp(last.message, r->error->message) == 0);
}

/* NOLINTNEXTLINE(misc-no-recursion): it halves `count` */
static bool read_numbers(const reader *r, int32_t first, int32_t count) {
    if (read_rows(r, first, count, r->error)) {
        end_run(r->task);
        note_values(r, (rc_rows){NULL, first, count});
        note_frames(r, count);
        return true;
    }
    if (is_one_fault(r, first, count))
        return note_fault(r, first, count);
    return read_numbers(r, first, count / 2) &&
           read_numbers(r, first + count / 2, count - count / 2);
}

static bool read_frame(const reader *r, int32_t row) {
    const rc_stream *stream = r->task->stream;
    const rc_view *view = &stream->view;
    rc_blobs packet;
    bool ok = rc_stream_read_packets(r->store, stream, (rc_rows){NULL, row, 1}, &packet, r->error);
    if (ok && !(ok = rc_codec_decode(view->codec, rc_packet_at(&packet, 0), &view->row, r->buffer,
                                     r->error)))
        rc_stream_blame(stream, row, r->error);
    r->task->own.bytes += ok ? packet.offsets[1] : 0;
    rc_blobs_free(&packet);
    note_frames(r, ok);
    return ok || note_fault(r, row, 1);
}

static bool run_task(void *context, int64_t index, rc_error *error) {
    rc_audit *audit = context;
    task *t = &audit->tasks[index];
    const rc_view *view = &t->stream->view;
    size_t bytes = rc_row_bytes(&view->row) * (view->codec ? 1 : (size_t)t->rows.count);
    reader r = {audit->store, t, malloc(bytes), error};
    bool ok = r.buffer || rc_fail_memory(error);
    for (int32_t i = 0; ok && view->codec && i < t->rows.count; i++)
        ok = read_frame(&r, t->rows.first + i);
    if (ok && !view->codec) {
        ok = read_numbers(&r, t->rows.first, t->rows.count);
        end_run(t);
        t->own.bytes = bytes;
    }
    free(r.buffer);
    if (audit->progress)
        audit->progress->done += (uint64_t)t->rows.count;
    return ok && rc_builder_check(&t->builder, error);
}

void rc_audit_note(rc_audit *audit, size_t since, const char *fault) {
    for (size_t i = since; i < audit->faults.count; i++)
        if (strcmp(audit->faults.names[i], fault) == 0)
            return;
    rc_builder_add(audit->builder, &audit->faults, rc_builder_copy(audit->builder, fault));
}

/* An episode's tasks come in order. */
static void judge_frames(rc_audit *audit, const task *t) {
    rc_blank_frames *frames = &t->total->frames;
    if (t->rows.first == 0)
        *frames = (rc_blank_frames){0};
    rc_blank_frames_merge(frames, &t->own.frames);
    const rc_array *array = &t->stream->view.array;
    bool is_whole = frames->count == t->stream->timeline.clock.count;
    const char *fault = is_whole ? rc_blank_frames_text(frames) : NULL;
    if (fault)
        rc_builder_add(audit->builder, &audit->warnings,
                       rc_builder_format(audit->builder,
                                         "%s: %s: every frame of episode '%s' %s (rows %d to %d)",
                                         array->file->path, array->path, t->episode, fault,
                                         array->first_row, array->first_row + array->rows - 1));
}

bool rc_audit_flush(rc_audit *audit, rc_error *error) {
    /* A chunk may reach into the next task, and with flat arrays into the next episodes. */
    enum { REMEMBERED = 64 };
    bool ok = rc_pool_try(audit->pool, audit->task_count, run_task, audit, NULL, error);
    for (task *t = audit->tasks; t && t < audit->tasks + audit->task_count; t++) {
        for (size_t i = 0; i < t->faults.count; i++)
            rc_audit_note(audit,
                          audit->faults.count > REMEMBERED ? audit->faults.count - REMEMBERED : 0,
                          t->faults.names[i]);
        t->total->rows += t->rows.count;
        t->total->bytes += t->own.bytes;
        rc_sighting_add(audit->builder, &t->total->nans, &t->own.nans);
        rc_sighting_add(audit->builder, &t->total->infinities, &t->own.infinities);
        judge_frames(audit, t);
        rc_arena_free(&t->builder.arena);
    }
    audit->task_count = 0;
    return ok && rc_builder_check(audit->builder, error);
}

bool rc_audit_add(rc_audit *audit, const rc_stream *stream, const char *episode,
                  rc_stream_audit *total, rc_error *error) {
    if (!audit->tasks &&
        !(audit->tasks = rc_builder_array(audit->builder, MOST_TASKS, sizeof(task))))
        return rc_fail_memory(error);
    const rc_view *view = &stream->view;
    int32_t block =
        view->codec ? TASK_PACKETS : (int32_t)(TASK_BYTES / rc_row_bytes(&view->row)) + 1;
    rc_rows all = {NULL, 0, stream->timeline.clock.count};
    for (int64_t done = 0; done < all.count; done += block) {
        if (audit->task_count == MOST_TASKS && !rc_audit_flush(audit, error))
            return false;
        audit->tasks[audit->task_count++] =
            (task){stream, stream->image && !stream->is_constant ? episode : NULL, total,
                   .rows = rc_rows_part(all, (int32_t)done, block)};
    }
    return true;
}
