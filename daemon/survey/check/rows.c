#include "daemon/survey/check/rows.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { MOST_TASKS = 1024, TASK_BYTES = 4 << 20, TASK_PACKETS = 32 };

typedef struct rc_row_check_task {
    const rc_stream *stream;
    const char *episode; /* NULL unless its rows are frames to be judged */
    rc_stream_totals *total, own;
    rc_rows rows;
    rc_builder builder;
    rc_names faults;
    int32_t run_end; /* the row after the last that failed */
    int32_t run_rows;
    const char *run_fault;
} task;

typedef struct task_reader {
    rc_store *store;
    task *task;
    void *buffer; /* for all of the task's rows, or one frame */
    rc_error *error;
} task_reader;

/* Where a fault does not name its whole chunk, each row fails on its own, so neighbours are merged.
 */
static bool note_fault(const task_reader *r, int32_t first, int32_t count) {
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

static void note_values(const task_reader *r, rc_rows rows) {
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
        rc_position where = {view->array.file->path, view->array.path,
                             view->array.first_row +
                                 rc_timeline_row(&stream->timeline, rows.first + i)};
        if (nan)
            rc_finding_note(&r->task->own.nans, where, 1, 0);
        if (infinite)
            rc_finding_note(&r->task->own.infinities, where, 1, 0);
    }
}

/* A covered sensor gives a few levels of noise. Two equal frames may be chance. */
enum { BRIGHTEST_BLACK = 7, FEWEST_FROZEN = 3 };

static bool is_one_colour(const rc_stream *stream, const uint8_t *frame) {
    const rc_row_type *row = &stream->view.row;
    const int64_t *end = row->shape + row->rank;
    size_t bytes = rc_row_bytes(row), pixel = rc_dtype_size(row->dtype), plane = bytes;
    if (stream->image == RC_IMAGE_CHW)
        plane = pixel * (size_t)(end[-2] * end[-1]);
    else if (stream->image == RC_IMAGE_HWC || stream->image == RC_IMAGE_POINTS)
        pixel *= (size_t)end[-1];
    for (size_t at = 0; at < bytes; at += plane)
        if (memcmp(frame + at, frame + at + pixel, plane - pixel) != 0)
            return false;
    return true;
}

/* In one channel, small numbers may be labels. A fourth channel is no light. */
static bool is_black(const rc_stream *stream, const uint8_t *frame) {
    const rc_row_type *row = &stream->view.row;
    int64_t channels = stream->image == RC_IMAGE_HWC   ? row->shape[row->rank - 1]
                       : stream->image == RC_IMAGE_CHW ? row->shape[row->rank - 3]
                                                       : 1;
    bool is_colour = row->dtype == RC_UINT8 && channels >= 3;
    bool has_alpha = is_colour && stream->image == RC_IMAGE_HWC && channels == 4;
    for (size_t at = 0, bytes = rc_row_bytes(row); at < bytes; at++)
        if (frame[at] > (is_colour ? BRIGHTEST_BLACK : 0) && !(has_alpha && at % 4 == 3))
            return false;
    return true;
}

static void merge_frames(rc_blank_frames *frames, const rc_blank_frames *later) {
    if (frames->count == 0)
        frames->hash = later->hash;
    frames->count += later->count;
    frames->is_lit |= later->is_lit;
    frames->has_detail |= later->has_detail;
    frames->changes |= later->changes || (later->count > 0 && later->hash != frames->hash);
}

/* What one frame has settled is not asked of the next, so sound frames cost next to nothing. */
static void add_frame(rc_blank_frames *frames, const rc_stream *stream, const uint8_t *frame) {
    rc_blank_frames one = {
        .count = 1,
        .is_lit = frames->is_lit || !is_black(stream, frame),
        .has_detail = frames->has_detail || !is_one_colour(stream, frame),
        .hash = frames->changes ? 0 : XXH3_64bits(frame, rc_row_bytes(&stream->view.row))};
    merge_frames(frames, &one);
}

/* What ends the sentence "every frame ...", or NULL if they show something. */
static const char *blank_text(const rc_blank_frames *frames) {
    return !frames->is_lit                                      ? "is black"
           : !frames->has_detail                                ? "is all one value"
           : !frames->changes && frames->count >= FEWEST_FROZEN ? "is the same"
                                                                : NULL;
}

static void note_frames(const task_reader *r, int32_t count) {
    task *t = r->task;
    size_t bytes = rc_row_bytes(&t->stream->view.row);
    for (int32_t i = 0; t->episode && i < count; i++)
        add_frame(&t->own.frames, t->stream, (const uint8_t *)r->buffer + i * bytes);
}

static bool read_rows(const task_reader *r, int32_t first, int32_t count, rc_error *error) {
    return rc_stream_read(r->store, r->task->stream, (rc_rows){NULL, first, count}, r->buffer,
                          error);
}

/* A chunk's fault names all its rows, so where both ends fail alike, they share one. */
static bool is_one_fault(const task_reader *r, int32_t first, int32_t count) {
    rc_error last;
    return count == 1 ||
           (!read_rows(r, first + count - 1, 1, &last) && !read_rows(r, first, 1, r->error) &&
            strcmp(last.message, r->error->message) == 0);
}

/* NOLINTNEXTLINE(misc-no-recursion): it halves `count` */
static bool read_numbers(const task_reader *r, int32_t first, int32_t count) {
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

static bool read_frame(const task_reader *r, int32_t row) {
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
    rc_row_check *check = context;
    task *t = &check->tasks[index];
    const rc_view *view = &t->stream->view;
    size_t bytes = rc_row_bytes(&view->row) * (view->codec ? 1 : (size_t)t->rows.count);
    task_reader r = {check->store, t, malloc(bytes), error};
    bool ok = r.buffer || rc_fail_memory(error);
    for (int32_t i = 0; ok && view->codec && i < t->rows.count; i++)
        ok = read_frame(&r, t->rows.first + i);
    if (ok && !view->codec) {
        ok = read_numbers(&r, t->rows.first, t->rows.count);
        end_run(t);
        t->own.bytes = bytes;
    }
    free(r.buffer);
    if (check->progress)
        check->progress->done += (uint64_t)t->rows.count;
    return ok && rc_builder_check(&t->builder, error);
}

void rc_row_check_note(rc_row_check *check, size_t since, const char *fault) {
    for (size_t i = since; i < check->faults.count; i++)
        if (strcmp(check->faults.names[i], fault) == 0)
            return;
    rc_builder_add(check->builder, &check->faults, rc_builder_copy(check->builder, fault));
}

/* An episode's tasks come in order. */
static void warn_of_blank_frames(rc_row_check *check, const task *t) {
    rc_blank_frames *frames = &t->total->frames;
    if (t->rows.first == 0)
        *frames = (rc_blank_frames){0};
    merge_frames(frames, &t->own.frames);
    const rc_array *array = &t->stream->view.array;
    bool is_whole = frames->count == t->stream->timeline.clock.count;
    const char *fault = is_whole ? blank_text(frames) : NULL;
    if (fault)
        rc_builder_addf(check->builder, &check->warnings,
                        "%s: %s: every frame of episode '%s' %s (rows %d to %d)", array->file->path,
                        array->path, t->episode, fault, array->first_row,
                        array->first_row + array->rows - 1);
}

bool rc_row_check_flush(rc_row_check *check, rc_error *error) {
    /* A chunk may reach into the next task, and with flat arrays into the next episodes. */
    enum { REMEMBERED = 64 };
    bool ok = rc_pool_try(check->pool, check->task_count, run_task, check, NULL, error);
    for (task *t = check->tasks; t && t < check->tasks + check->task_count; t++) {
        for (size_t i = 0; i < t->faults.count; i++)
            rc_row_check_note(
                check, check->faults.count > REMEMBERED ? check->faults.count - REMEMBERED : 0,
                t->faults.names[i]);
        t->total->rows += t->rows.count;
        t->total->bytes += t->own.bytes;
        rc_finding_add(check->builder, &t->total->nans, t->own.nans);
        rc_finding_add(check->builder, &t->total->infinities, t->own.infinities);
        warn_of_blank_frames(check, t);
        rc_arena_free(&t->builder.arena);
    }
    check->task_count = 0;
    return ok && rc_builder_check(check->builder, error);
}

bool rc_row_check_add(rc_row_check *check, const rc_stream *stream, const char *episode,
                      rc_stream_totals *total, rc_error *error) {
    if (!check->tasks &&
        !(check->tasks = rc_builder_array(check->builder, MOST_TASKS, sizeof(task))))
        return rc_fail_memory(error);
    const rc_view *view = &stream->view;
    int32_t block =
        view->codec ? TASK_PACKETS : (int32_t)(TASK_BYTES / rc_row_bytes(&view->row)) + 1;
    rc_rows all = {NULL, 0, stream->timeline.clock.count};
    for (int64_t done = 0; done < all.count; done += block) {
        if (check->task_count == MOST_TASKS && !rc_row_check_flush(check, error))
            return false;
        check->tasks[check->task_count++] =
            (task){stream, stream->image && !stream->is_constant ? episode : NULL, total,
                   .rows = rc_rows_part(all, (int32_t)done, block)};
    }
    return true;
}
