#include "daemon/resample/writer.h"

#include "daemon/resample/interpolator.h"
#include "daemon/resample/sums.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { BLOCK_BYTES = 4 << 20, LARGEST_SLAB = 96 << 20, MOST_ROWS = 1 << 16 };

/* Rows of variable length have no size to go by; a frame may take a megabyte. */
enum { MOST_VARIABLE_ROWS = 64 };

/* The chunk at each end of a block of columns is inflated twice, so a block has several. */
enum { LEAST_SLABS = 16 };

static bool only_takes_rows(const rc_output_dataset *output) {
    bool only = !output->is_across && !output->is_mask;
    for (size_t i = 0; only && i < output->segment_count; i++) {
        const rc_row_segment *segment = &output->segments[i];
        only = segment->track_count == 1 && segment->stamp_column_count == 0 &&
               !segment->tracks->is_counter &&
               rc_chunks_are_alike(output->array, &segment->tracks->stream.view.array);
    }
    return only;
}

static int64_t clamp(int64_t value, int64_t least, int64_t most) {
    return MAX(MIN(value, most), least);
}

static void cut_into_blocks(rc_dataset_writer *writer) {
    const rc_sink *sink = &writer->sink;
    int64_t most_slabs = (sink->is_variable ? MOST_VARIABLE_ROWS : MOST_ROWS) / sink->slab_rows;
    int64_t all_slabs = ((int64_t)sink->rows + sink->slab_rows - 1) / sink->slab_rows;
    int64_t slabs = all_slabs;
    writer->block_columns = 1;
    if (writer->by_columns) {
        int64_t chunks = BLOCK_BYTES / (int64_t)rc_sink_chunk_bytes(sink);
        slabs = clamp(MAX(chunks, LEAST_SLABS), 1, clamp(all_slabs, 1, most_slabs));
        writer->block_columns = clamp(chunks / slabs, 1, rc_sink_columns(sink));
    } else if (!writer->output->is_across) {
        slabs =
            clamp(BLOCK_BYTES / (int64_t)(sink->row_bytes * sink->slab_rows + 1), 1, most_slabs);
    }
    writer->block_rows = (int32_t)clamp(slabs * sink->slab_rows, 1, INT32_MAX);
}

bool rc_dataset_writer_open(rc_dataset_writer *writer, const rc_output_dataset *output,
                            const rc_output_file *out, rc_arena *arena, rc_error *error) {
    *writer = (rc_dataset_writer){.output = output};
    if (output->is_new)
        return rc_sink_open_bools(&writer->sink, out, output->array->object, output->length, error);
    return rc_sink_open(&writer->sink, out, output->array, output->is_across, output->length,
                        only_takes_rows(output) ? SIZE_MAX : LARGEST_SLAB, arena, error);
}

/* Ticks of one segment, and their place in the block. */
typedef struct slice {
    rc_job *job;
    const rc_row_segment *segment;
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
static long double new_stamp(const rc_row_segment *segment, const rc_output_track *track,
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
    const rc_row_segment *segment = s->segment;
    const rc_output_track *tracks = segment->tracks;
    bool ok = true;
    if (segment->track_count == 1 || tracks[1].stream.view.cells) {
        for (int32_t i = 0; i < s->count; i++)
            s->list[i] = rc_output_track_choose(tracks, s->first_tick + i).before;
        ok = rc_sink_read_source(sink, &tracks->stream.view.array, (rc_rows){s->list, 0, s->count},
                                 s->rows, error);
    }
    for (int32_t i = 0; ok && i < segment->track_count; i++)
        ok = tracks[i].is_counter
                 ? write_counter(s, &tracks[i], rc_row_bytes(&tracks->stream.view.array.row), error)
                 : i == 0 || write_track(s, &tracks[i], error);
    for (int32_t i = 0; ok && i < segment->stamp_column_count; i++)
        ok = write_stamps(s, segment->stamp_columns[i], sink->row_bytes, error);
    return ok;
}

/* From a partner whose floats have another width. */
static bool convert_slice(slice s, const rc_sink *sink, rc_dtype dtype, rc_error *error) {
    const rc_row_type *row = &s.segment->tracks->stream.view.array.row;
    char *out = s.rows;
    s.rows = allocate((size_t)s.count, rc_row_bytes(row));
    bool ok = s.rows ? make_slice(&s, sink, error) : rc_fail_memory(error);
    for (size_t i = 0; ok && i < (size_t)(s.count * row->elements); i++)
        rc_element_set(out, dtype, i, rc_element_at(s.rows, row->dtype, i));
    free(s.rows);
    return ok;
}

/* A row is padding if any of its columns is. */
static void mask_slice(const slice *s) {
    const rc_row_segment *segment = s->segment;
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
        s.count = MIN(s.segment->rows - into, count - done);
        s.rows = rows + done * sink->row_bytes;
        if (output->is_mask)
            mask_slice(&s);
        else if (s.segment->tracks->stream.view.array.row.dtype != output->array->row.dtype)
            ok = convert_slice(s, sink, output->array->row.dtype, error);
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

static bool write_block(rc_job *job, const rc_dataset_writer *writer, int32_t first, int32_t count,
                        rc_error *error) {
    const rc_output_dataset *output = writer->output;
    const rc_sink *sink = &writer->sink;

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

static int64_t column_groups(const rc_dataset_writer *writer) {
    return writer->by_columns ? (rc_sink_columns(&writer->sink) - 1) / writer->block_columns + 1
                              : 1;
}

static bool copy_columns(rc_job *job, const rc_dataset_writer *writer, int64_t group, int32_t first,
                         int32_t count, rc_error *error) {
    rc_row_origin *origins = malloc((size_t)count * sizeof *origins);
    if (!origins)
        return rc_fail_memory(error);
    const rc_row_segment *segment = rc_output_segment(writer->output, first);
    for (int32_t i = 0; i < count; i++) {
        segment += first + i == segment->first_row + segment->rows;
        int32_t tick = first + i - segment->first_row + segment->first_tick;
        origins[i] = (rc_row_origin){&segment->tracks->stream.view.array,
                                     rc_output_track_choose(segment->tracks, tick).before};
    }
    const rc_sink *sink = &writer->sink;
    int64_t column = group * writer->block_columns;
    /* A chunk on each side, both inflated and not, and one on its way to the disk. */
    size_t memory = 5 * rc_sink_chunk_bytes(sink);
    rc_job_take_memory(job, memory);
    bool ok = rc_sink_copy_columns(sink, column,
                                   clamp(column + writer->block_columns, 1, rc_sink_columns(sink)),
                                   first, count, origins, error);
    rc_job_return_memory(job, memory);
    free(origins);
    return ok;
}

typedef struct block_tasks {
    rc_job *job;
    const rc_dataset_writer *writers;
    uint64_t weight; /* of one task */
} block_tasks;

static bool do_task(void *context, int64_t task, rc_error *error) {
    const block_tasks *w = context;
    const rc_dataset_writer *writer = w->writers;
    while (task >= writer->end_task)
        writer++;
    int64_t own = task - (writer == w->writers ? 0 : writer[-1].end_task);
    int32_t first = writer->written + (int32_t)(own / column_groups(writer) * writer->block_rows);
    int32_t count = (int32_t)clamp(writer->end_row - first, 1, writer->block_rows);
    bool ok = rc_job_goes_on(w->job, error) &&
              (writer->by_columns
                   ? copy_columns(w->job, writer, own % column_groups(writer), first, count, error)
                   : write_block(w->job, writer, first, count, error));
    w->job->progress->done += w->weight;
    return ok;
}

bool rc_dataset_writers_run(rc_job *job, rc_dataset_writer *writers, size_t count, uint64_t weight,
                            rc_error *error) {
    int64_t tasks = 0;
    for (rc_dataset_writer *f = writers; f < writers + count; f++) {
        int32_t planned = !f->output->is_across ? f->output->length : f->sink.rows;
        f->end_row = planned == f->sink.rows ? planned : planned - planned % f->sink.slab_rows;
        f->end_row = MAX(f->end_row, f->written);
        f->by_columns = only_takes_rows(f->output);
        cut_into_blocks(f);
        int64_t blocks =
            f->sink.row_bytes
                ? ((int64_t)f->end_row - f->written + f->block_rows - 1) / f->block_rows
                : 0;
        f->end_task = tasks += blocks * column_groups(f);
    }
    block_tasks w = {job, writers, tasks ? weight / (uint64_t)tasks : 0};
    bool ok = rc_pool_try(job->engine->pool, (int32_t)tasks, do_task, &w, NULL, error);
    for (rc_dataset_writer *f = writers; f < writers + count; f++)
        f->written = f->end_row;
    return ok;
}
