#include "daemon/resample/block.h"

#include "daemon/resample/interpolator.h"
#include "daemon/resample/sums.h"

#include <stdlib.h>
#include <string.h>

/* Ticks of one segment, and their place in the block. */
typedef struct slice {
    rc_job *job;
    const rc_segment *segment;
    int32_t first_tick, count;
    char *rows;
    /* Room for `count` of each, and twice as many in `list`. */
    rc_pick *picks;
    int32_t *list;
} slice;

static void *allocate(size_t count, size_t size) {
    return calloc(count + 1, size ? size : 1);
}

/* Lists the rows to read, with each blend's two side by side, and points the picks into the list.
 */
static rc_rows choose_rows(const slice *s, const rc_output_track *track, bool *blends) {
    int32_t count = 0, *list = s->list;
    *blends = false;
    for (int32_t i = 0; i < s->count; i++) {
        rc_row_choice choice = rc_output_track_choose(track, s->first_tick + i);
        bool two = choice.weight != 0;
        int32_t row = i > 0 ? s->picks[i - 1].row : 0;
        bool again = i > 0 && list[row] == choice.before &&
                     (!two || row + 1 == count || list[row + 1] == choice.after);
        if (!again && (count == 0 || list[count - 1] != choice.before))
            list[count++] = choice.before;
        row = again ? row : count - 1;
        if (two && row + 1 == count)
            list[count++] = choice.after;
        s->picks[i] = (rc_pick){choice.weight, row, RC_COVER_REAL};
        *blends |= two;
    }
    return (rc_rows){list, 0, count};
}

static bool write_counter(const slice *s, const rc_output_track *track, size_t row_bytes,
                          rc_error *error) {
    const rc_view *view = &track->stream.view;
    for (int32_t i = 0; i < s->count; i++) {
        int64_t number = track->first_count + s->first_tick + i;
        uint64_t element;
        if (!rc_element_set(&element, view->row.dtype, 0, number) ||
            rc_element_at(&element, view->row.dtype, 0) != number)
            return rc_array_fail(&view->array, error,
                                 "counts rows, but is %s, which cannot hold the new number %ld; "
                                 "`interp: previous` in a spec keeps the old numbers",
                                 rc_dtype_name(view->row.dtype), number);
        rc_view_put(view, &element, 1, s->rows + i * row_bytes);
    }
    return true;
}

static bool interpolate(const slice *s, const rc_output_track *track, char *out, rc_error *error) {
    const rc_view *view = &track->stream.view;
    size_t size = rc_row_bytes(&view->row);
    bool blends;
    rc_rows rows = choose_rows(s, track, &blends);
    char *sources = allocate((size_t)rows.count, size);
    bool ok =
        sources ? rc_view_read(s->job->store, view, rows, sources, error) : rc_fail_memory(error);
    for (int32_t i = 0; ok && !blends && i < s->count; i++)
        memcpy(out + i * size, sources + s->picks[i].row * size, size);
    rc_picked_rows input = {sources, s->picks, .count = s->count};
    ok = ok && (!blends || rc_interpolator_run(s->job->interpolator, track, input, out, error));
    free(sources);
    return ok;
}

static bool write_track(const slice *s, const rc_output_track *track, rc_error *error) {
    const rc_view *view = &track->stream.view;
    char *own = view->cells ? allocate((size_t)s->count, rc_row_bytes(&view->row)) : NULL;
    char *out = view->cells ? own : s->rows;
    bool ok = !out ? rc_fail_memory(error)
              : rc_stream_has_spans(&track->stream) && !rc_output_track_is_flag(track)
                  ? rc_sums_take(s->job, track, s->first_tick, s->count, out, error)
                  : interpolate(s, track, out, error);
    if (ok && view->cells)
        rc_view_put(view, out, s->count, s->rows);
    free(own);
    return ok;
}

/* A stamp that is on its tick stays as it is, bit for bit. */
static long double new_stamp(const rc_segment *segment, const rc_output_track *track,
                             int32_t tick) {
    const rc_stamps *stamps = track->stamps;
    long double own =
        rc_stamps_ticks_at(stamps, segment->origin, rc_clock_time(&track->ticks, tick));
    int32_t row = rc_output_track_choose(track, tick).before;
    long double old = row < stamps->source.array.rows ? stamps->ticks[row] : own;
    return fabsl(old - own) > track->stream.precision * (long double)stamps->per_second ? own : old;
}

static bool write_stamps(const slice *s, rc_stamp_column stamp_column, size_t row_bytes,
                         rc_error *error) {
    const rc_stamps *stamps = stamp_column.track->stamps;
    const rc_view *view = stamp_column.is_nanos ? &stamps->nanos : &stamps->source;
    int64_t unit = stamp_column.track->spec.clock.time->per_second;
    long double scale = (long double)stamps->per_second / (long double)(unit ? unit : 1);
    for (int32_t i = 0; i < s->count; i++) {
        long double stamp = new_stamp(s->segment, stamp_column.track, s->first_tick + i);
        if (stamps->nanos.array.rows) {
            long double first_half = floorl(roundl(stamp) / scale);
            stamp = stamp_column.is_nanos ? roundl(stamp) - first_half * scale : first_half;
        }
        uint64_t element;
        if (!rc_element_set(&element, view->row.dtype, 0, stamp))
            return rc_array_fail(&view->array, error,
                                 "is %s, which cannot hold the new stamp %.0Lf",
                                 rc_dtype_name(view->row.dtype), stamp);
        rc_view_put(view, &element, 1, s->rows + i * row_bytes);
    }
    return true;
}

static bool make_slice(const slice *s, const rc_sink *sink, rc_error *error) {
    const rc_segment *segment = s->segment;
    const rc_output_track *tracks = segment->tracks;
    bool ok = true;
    if (segment->track_count == 1 || tracks[1].stream.view.cells) {
        for (int32_t i = 0; i < s->count; i++)
            s->list[i] = rc_output_track_choose(tracks, s->first_tick + i).before;
        ok = rc_sink_read_source(sink, &tracks->stream.view.array, (rc_rows){s->list, 0, s->count},
                                 s->rows, error);
    }
    for (int32_t i = 0; ok && i < segment->track_count; i++)
        ok = tracks[i].is_counter ? write_counter(s, &tracks[i], sink->row_bytes, error)
                                  : i == 0 || write_track(s, &tracks[i], error);
    for (int32_t i = 0; ok && i < segment->stamp_column_count; i++)
        ok = write_stamps(s, segment->stamp_columns[i], sink->row_bytes, error);
    return ok;
}

/* A row is padding if any of its columns is. */
static void mask_slice(const slice *s) {
    const rc_segment *segment = s->segment;
    for (const rc_output_track *c = segment->tracks; c < segment->tracks + segment->track_count;
         c++)
        for (int32_t i = 0; c->stream.has_gaps && i < s->count; i++)
            if (rc_output_track_choose(c, s->first_tick + i).is_pad)
                s->rows[i] = true;
}

static bool make_rows(rc_job *job, const rc_output_dataset *output, const rc_sink *sink,
                      int32_t first, int32_t count, char *rows, rc_error *error) {
    slice s = {.job = job,
               .segment = rc_output_segment(output, first),
               .picks = allocate((size_t)count, sizeof *s.picks),
               .list = allocate((size_t)count, 2 * sizeof *s.list)};
    bool ok = (s.picks && s.list) || rc_fail_memory(error);
    for (int32_t done = 0; ok && done < count; done += s.count, s.segment++) {
        int32_t into = first + done - s.segment->first_row;
        s.first_tick = s.segment->first_tick + into;
        s.count = s.segment->rows - into < count - done ? s.segment->rows - into : count - done;
        s.rows = rows + done * sink->row_bytes;
        if (output->is_mask)
            mask_slice(&s);
        else
            ok = make_slice(&s, sink, error);
    }
    free(s.list);
    free(s.picks);
    return ok;
}

static bool make_across(rc_job *job, const rc_output_dataset *output, char *rows, rc_error *error) {
    const rc_array *array = output->array;
    size_t size = rc_dtype_size(array->row.dtype);
    char *old = allocate((size_t)array->rows, rc_row_bytes(&array->row));
    bool ok = old ? rc_array_read(job->store, array, (rc_rows){NULL, 0, array->rows}, old, error)
                  : rc_fail_memory(error);
    for (int32_t tick = 0; ok && tick < output->length; tick++) {
        int32_t chosen = rc_output_track_choose(output->segments->tracks, tick).before;
        for (int64_t row = 0; row < array->rows; row++)
            memcpy(rows + (row * output->length + tick) * size,
                   old + (row * array->row.elements + chosen) * size, size);
    }
    free(old);
    return ok;
}

bool rc_block_write(rc_job *job, const rc_output_dataset *output, const rc_sink *sink,
                    int32_t first, int32_t count, rc_error *error) {

    /* The block, a track's result, and two sources for each of its rows. */
    size_t memory = 4 * (size_t)count * (sink->row_bytes + sizeof(rc_pick));
    rc_job_take_memory(job, memory);
    char *rows = allocate((size_t)count, sink->row_bytes);
    bool ok = !rows               ? rc_fail_memory(error)
              : output->is_across ? make_across(job, output, rows, error)
                                  : make_rows(job, output, sink, first, count, rows, error);
    ok = ok && rc_sink_write(sink, first, count, rows, error);
    if (rows)
        rc_sink_release(sink, rows, count);
    free(rows);
    rc_job_return_memory(job, memory);
    return ok;
}
