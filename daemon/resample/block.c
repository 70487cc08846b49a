/* Puts rows of a new dataset together in memory. */
#include "daemon/resample/blender.h"
#include "daemon/resample/fill.h"
#include "daemon/resample/sums.h"

#include "kernels/pick.h"

#include <stdlib.h>
#include <string.h>

/* Ticks of one section, and their place in the block. */
typedef struct stretch {
    rc_run *run;
    const rc_section *section;
    int32_t first_tick, count;
    char *rows;
    /* Room for `count` of each, and twice as many in `list`. */
    rc_pick *picks;
    int32_t *list;
} stretch;

static void *allocate(size_t count, size_t size) {
    return calloc(count + 1, size ? size : 1);
}

/* Lists the rows to read, with each blend's two side by side, and points the picks into the list.
 */
static rc_rows choose_rows(const stretch *s, const rc_output_track *course, bool *blends) {
    int32_t count = 0, *list = s->list;
    *blends = false;
    for (int32_t i = 0; i < s->count; i++) {
        rc_row_choice choice = rc_output_track_choose(course, s->first_tick + i);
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

static bool apply_counter(const stretch *s, const rc_output_track *course, size_t row_bytes,
                          rc_error *error) {
    const rc_view *view = &course->stream.view;
    for (int32_t i = 0; i < s->count; i++) {
        int64_t number = course->first_count + s->first_tick + i;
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

static bool interpolate(const stretch *s, const rc_output_track *course, char *out,
                        rc_error *error) {
    const rc_view *view = &course->stream.view;
    size_t size = rc_row_bytes(&view->row);
    bool blends;
    rc_rows rows = choose_rows(s, course, &blends);
    char *sources = allocate((size_t)rows.count, size);
    bool ok =
        sources ? rc_view_read(s->run->store, view, rows, sources, error) : rc_fail_memory(error);
    for (int32_t i = 0; ok && !blends && i < s->count; i++)
        memcpy(out + i * size, sources + s->picks[i].row * size, size);
    rc_blending job = {sources, s->picks, .count = s->count};
    ok = ok && (!blends || rc_blenders_run(s->run->blenders, course, job, out, error));
    free(sources);
    return ok;
}

static bool apply_course(const stretch *s, const rc_output_track *course, rc_error *error) {
    const rc_view *view = &course->stream.view;
    char *own = view->cells ? allocate((size_t)s->count, rc_row_bytes(&view->row)) : NULL;
    char *out = view->cells ? own : s->rows;
    bool ok = !out ? rc_fail_memory(error)
              : rc_stream_has_spans(&course->stream) && !rc_output_track_is_flag(course)
                  ? rc_sums_take(s->run, course, s->first_tick, s->count, out, error)
                  : interpolate(s, course, out, error);
    if (ok && view->cells)
        rc_view_put(view, out, s->count, s->rows);
    free(own);
    return ok;
}

/* A stamp that is on its tick stays as it is, bit for bit. */
static long double new_stamp(const rc_section *section, const rc_output_track *course,
                             int32_t tick) {
    const rc_stamps *stamps = course->stamps;
    long double own =
        rc_stamps_ticks_at(stamps, section->origin, rc_clock_time(&course->ticks, tick));
    int32_t row = rc_output_track_choose(course, tick).before;
    long double old = row < stamps->source.array.rows ? stamps->ticks[row] : own;
    return fabsl(old - own) > course->stream.precision * (long double)stamps->per_second ? own
                                                                                         : old;
}

static bool apply_restamp(const stretch *s, rc_restamp restamp, size_t row_bytes, rc_error *error) {
    const rc_stamps *stamps = restamp.course->stamps;
    const rc_view *view = restamp.is_nanos ? &stamps->nanos : &stamps->source;
    int64_t unit = restamp.course->spec.clock.time->per_second;
    long double scale = (long double)stamps->per_second / (long double)(unit ? unit : 1);
    for (int32_t i = 0; i < s->count; i++) {
        long double stamp = new_stamp(s->section, restamp.course, s->first_tick + i);
        if (stamps->nanos.array.rows) {
            long double first_half = floorl(roundl(stamp) / scale);
            stamp = restamp.is_nanos ? roundl(stamp) - first_half * scale : first_half;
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

static bool make_stretch(const stretch *s, const rc_sink *sink, rc_error *error) {
    const rc_section *section = s->section;
    const rc_output_track *courses = section->courses;
    bool ok = true;
    if (section->course_count == 1 || courses[1].stream.view.cells) {
        for (int32_t i = 0; i < s->count; i++)
            s->list[i] = rc_output_track_choose(courses, s->first_tick + i).before;
        ok = rc_sink_read_source(sink, &courses->stream.view.array, (rc_rows){s->list, 0, s->count},
                                 s->rows, error);
    }
    for (int32_t i = 0; ok && i < section->course_count; i++)
        ok = courses[i].is_counter ? apply_counter(s, &courses[i], sink->row_bytes, error)
                                   : i == 0 || apply_course(s, &courses[i], error);
    for (int32_t i = 0; ok && i < section->restamp_count; i++)
        ok = apply_restamp(s, section->restamps[i], sink->row_bytes, error);
    return ok;
}

/* A row is padding if any of its columns is. */
static void mark_stretch(const stretch *s) {
    const rc_section *section = s->section;
    for (const rc_output_track *c = section->courses; c < section->courses + section->course_count;
         c++)
        for (int32_t i = 0; c->stream.has_gaps && i < s->count; i++)
            if (rc_output_track_choose(c, s->first_tick + i).is_pad)
                s->rows[i] = true;
}

static bool make_rows(rc_run *run, const rc_filling *filling, int32_t first, int32_t count,
                      char *rows, rc_error *error) {
    stretch s = {.run = run,
                 .section = rc_series_section(filling->series, first),
                 .picks = allocate((size_t)count, sizeof *s.picks),
                 .list = allocate((size_t)count, 2 * sizeof *s.list)};
    bool ok = (s.picks && s.list) || rc_fail_memory(error);
    for (int32_t done = 0; ok && done < count; done += s.count, s.section++) {
        int32_t into = first + done - s.section->first_row;
        s.first_tick = s.section->first_tick + into;
        s.count = s.section->rows - into < count - done ? s.section->rows - into : count - done;
        s.rows = rows + done * filling->sink.row_bytes;
        if (filling->series->is_marks)
            mark_stretch(&s);
        else
            ok = make_stretch(&s, &filling->sink, error);
    }
    free(s.list);
    free(s.picks);
    return ok;
}

static bool make_across(rc_run *run, const rc_series *series, char *rows, rc_error *error) {
    const rc_array *array = series->array;
    size_t size = rc_dtype_size(array->row.dtype);
    char *old = allocate((size_t)array->rows, rc_row_bytes(&array->row));
    bool ok = old ? rc_array_read(run->store, array, (rc_rows){NULL, 0, array->rows}, old, error)
                  : rc_fail_memory(error);
    for (int32_t tick = 0; ok && tick < series->length; tick++) {
        int32_t chosen = rc_output_track_choose(series->sections->courses, tick).before;
        for (int64_t row = 0; row < array->rows; row++)
            memcpy(rows + (row * series->length + tick) * size,
                   old + (row * array->row.elements + chosen) * size, size);
    }
    free(old);
    return ok;
}

bool rc_block_write(rc_run *run, const rc_filling *filling, int32_t first, int32_t count,
                    rc_error *error) {
    const rc_series *series = filling->series;
    const rc_sink *sink = &filling->sink;
    /* The block, a course's result, and two sources for each of its rows. */
    size_t memory = 4 * (size_t)count * (sink->row_bytes + sizeof(rc_pick));
    rc_run_take_memory(run, memory);
    char *rows = allocate((size_t)count, sink->row_bytes);
    bool ok = !rows               ? rc_fail_memory(error)
              : series->is_across ? make_across(run, series, rows, error)
                                  : make_rows(run, filling, first, count, rows, error);
    ok = ok && rc_sink_write(sink, first, count, rows, error);
    if (rows)
        rc_sink_release(sink, rows, count);
    free(rows);
    rc_run_return_memory(run, memory);
    return ok;
}
