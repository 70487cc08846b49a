#include "daemon/resample/sums.h"

#include "daemon/resample/interpolator.h"
#include "daemon/transforms/spans.h"

#include <stdlib.h>
#include <sys/param.h>

/* A batch has at least one tick, however many rows that takes. */
enum { BATCH_TICKS = 2048, BATCH_BYTES = 1 << 20 };

typedef struct batch {
    const rc_output_track *track;
    rc_stream summed; /* the stream, without rows that belong to no tick */
    rc_clock ticks;
    int32_t count;
    int32_t first_row, end_row; /* of the clock, where one past its end is a last row of NaN */
    rc_pick picks[BATCH_TICKS];
    rc_row_span spans[BATCH_TICKS];
    rc_accrued from[BATCH_TICKS], to[BATCH_TICKS];
} batch;

static int32_t surplus(const rc_output_track *track) {
    return track->stream.view.array.rows - track->ends_in_nan - track->common_rows;
}

/* A row beyond the other streams' keeps its own amount, so that the sum holds with it and without.
 * Trailing NaNs must not swallow the last amounts. */
static rc_stream summed_part(const rc_output_track *track) {
    rc_stream stream = track->stream;
    rc_clock *clock = &stream.timeline.clock;
    if (!rc_stream_has_increment(&stream) || track->spec.latched)
        return stream;
    clock->count = MAX(clock->count - surplus(track), 1);
    if (!stream.timeline.file_rows && track->summed_rows > 0)
        clock->count = MIN(clock->count, track->summed_rows);
    return stream;
}

static void take_one_row(batch *b, int32_t row) {
    int32_t i = b->count;
    b->picks[i] = (rc_pick){.row = row};
    b->spans[i] = (rc_row_span){.count = 1, .head = 1, .tail = 1};
    b->from[i] = (rc_accrued){.rows = row};
    b->to[i] = (rc_accrued){.rows = row + 1};
}

/* The first new row takes the rewards before it, or they would be lost. A motion before it is not:
 * that row's observations include it. */
static bool is_reward(const rc_output_track *track) {
    rc_stream_spec plain = rc_plain_stream(track->spec.source.path, 0);
    return rc_stream_accrues(&plain, &track->stream.view.row);
}

/* Into the batch's next place. */
static void plan_tick(batch *b, int32_t tick) {
    const rc_output_track *track = b->track;
    int32_t i = b->count, rows = track->stream.timeline.clock.count;
    rc_pick pick = b->picks[i] = rc_output_track_pick(track, tick);
    bool is_extra = tick >= b->ticks.count;
    if (tick == track->length - 1 && track->ends_in_nan) {
        take_one_row(b, rows);
    } else if (!rc_stream_has_increment(&b->summed)) {
        b->spans[i] = rc_stream_span(&b->summed, rc_tick_of(&b->ticks, tick, 0, 0), pick);
    } else if (is_extra && surplus(track) > 0) {
        take_one_row(b, rows - 1);
    } else if (pick.row >= b->summed.timeline.clock.count) {
        take_one_row(b, pick.row);
    } else {
        rc_tick own = rc_tick_of(&b->ticks, tick, 0, 0);
        rc_track kernel_track = rc_staged_track(&b->summed);
        if (tick == 0 && is_reward(track))
            own.start = fmin(own.start, rc_timeline_start(&b->summed.timeline));
        b->spans[i] = rc_stream_span(&b->summed, own, pick);
        b->from[i] = rc_accrued_by(&kernel_track, own.start);
        b->to[i] = rc_accrued_by(&kernel_track, own.end);
    }
}

static void plan_batch(batch *b, int32_t first_tick, int32_t most) {
    size_t row_bytes = rc_row_bytes(&b->track->stream.view.row);
    b->first_row = INT32_MAX;
    b->end_row = 0;
    for (b->count = 0; b->count < MIN(most, BATCH_TICKS); b->count++) {
        plan_tick(b, first_tick + b->count);
        rc_rows rows = rc_span_rows(b->picks[b->count], &b->spans[b->count]);
        int32_t first = MIN(b->first_row, rows.first);
        int32_t end = MAX(b->end_row, rows.first + rows.count);
        if (b->count > 0 && (size_t)(end - first) * row_bytes > BATCH_BYTES)
            break;
        b->first_row = first;
        b->end_row = end;
    }
    for (int32_t i = 0; i < b->count; i++)
        b->picks[i].row -= b->first_row;
}

static bool read_rows(rc_store *store, const batch *b, char *rows, rc_error *error) {
    const rc_stream *stream = &b->track->stream;
    int32_t timed = MIN(b->end_row, stream->timeline.clock.count) - b->first_row;
    rc_rows all = {stream->timeline.file_rows, 0, stream->timeline.clock.count};
    return (timed == 0 || rc_view_read(store, &stream->view, rc_rows_part(all, b->first_row, timed),
                                       rows, error)) &&
           (b->first_row + timed == b->end_row ||
            rc_view_read(store, &stream->view, (rc_rows){NULL, stream->view.array.rows - 1, 1},
                         rows + timed * rc_row_bytes(&stream->view.row), error));
}

/* Then not even the sign of a zero changes. */
static bool takes_whole_rows(const batch *b) {
    bool accrues = rc_stream_has_increment(&b->summed);
    for (int32_t i = 0; i < b->count; i++) {
        const rc_row_span *span = &b->spans[i];
        if (b->picks[i].weight != 0 || span->earlier > 0 ||
            (accrues && (span->first != 0 || span->count != 1 || span->head != 1)))
            return false;
    }
    return true;
}

static bool is_increment(const rc_stream *stream, int64_t element) {
    int64_t width = rc_kinds_width(stream->kinds, &stream->view.row), start, stop;
    for (size_t i = 0; i < stream->kinds.count; i++)
        if (stream->kinds.entries[i].kind == RC_KIND_INCREMENT &&
            rc_column_range_resolve(stream->kinds.entries[i].columns, width, &start, &stop) &&
            element % width >= start && element % width < stop)
            return true;
    return false;
}

/* The running sum is rounded, and not each amount, so the episode's sum is exact. */
static long double whole_amount(const batch *b, int32_t i, const char *rows, int64_t element) {
    const rc_row_type *row = &b->summed.view.row;
    rc_accrued from = b->from[i], to = b->to[i];
    long double amount = 0;
    for (int32_t r = from.rows; b->spans[i].count > 0 && r < to.rows + (to.share > 0); r++) {
        long double value =
            rc_element_at(rows, row->dtype, (size_t)((r - b->first_row) * row->elements + element));
        amount += r < to.rows ? value : roundl(value * (to.share + 1e-9));
        amount -= r == from.rows && from.share > 0 ? roundl(value * (from.share + 1e-9)) : 0;
    }
    return amount;
}

static bool sum_whole_numbers(const batch *b, const char *rows, char *out, rc_error *error) {
    const rc_view *view = &b->summed.view;
    for (int64_t element = 0; element < view->row.elements; element++) {
        for (int32_t i = 0; i < b->count && is_increment(&b->summed, element); i++) {
            long double amount = whole_amount(b, i, rows, element);
            size_t at = (size_t)(i * view->row.elements + element);
            if (!rc_element_set(out, view->row.dtype, at, amount) ||
                rc_element_at(out, view->row.dtype, at) != amount)
                return rc_array_fail(
                    &view->array, error,
                    "is %s, which cannot hold %.0Lf, the sum of one new step from row %d on; "
                    "store it in a wider type, or if it is no amount to add up, give it `interp: "
                    "previous` in a spec",
                    rc_dtype_name(view->row.dtype), amount,
                    view->array.first_row + rc_timeline_row(&b->summed.timeline, b->from[i].rows));
        }
    }
    return true;
}

static bool run_batch(rc_job *job, const batch *b, char *out, rc_error *error) {
    const rc_stream *stream = &b->track->stream;
    size_t size = rc_row_bytes(&stream->view.row);
    char *rows = calloc((size_t)(b->end_row - b->first_row), size);
    bool ok = rows ? read_rows(job->store, b, rows, error) : rc_fail_memory(error);
    bool is_float = rc_dtype_is_float(stream->view.row.dtype), is_whole = takes_whole_rows(b);
    for (int32_t i = 0; ok && (is_whole || !is_float) && i < b->count; i++)
        memcpy(out + i * size, rows + b->picks[i].row * size, size);
    const double *stamps = stream->timeline.clock.stamps;
    rc_picked_rows input = {rows, b->picks, b->count, b->spans,
                            stamps ? stamps + b->first_row : NULL};
    ok = ok && (is_whole ||
                (is_float ? rc_interpolator_run(job->interpolator, b->track, input, out, error)
                          : sum_whole_numbers(b, rows, out, error)));
    free(rows);
    return ok;
}

bool rc_sums_take(rc_job *job, const rc_output_track *track, int32_t first_tick, int32_t count,
                  char *out, rc_error *error) {
    batch *b = malloc(sizeof *b);
    if (!b)
        return rc_fail_memory(error);
    b->track = track;
    b->summed = summed_part(track);
    b->ticks = track->ticks;
    b->ticks.start = rc_output_track_time(track, 0);
    bool ok = true;
    for (int32_t done = 0; ok && done < count; done += b->count) {
        plan_batch(b, first_tick + done, count - done);
        ok = run_batch(job, b, out + done * rc_row_bytes(&track->stream.view.row), error);
    }
    free(b);
    return ok;
}
