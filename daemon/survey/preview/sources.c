/* The streams as their files have them. */
#include "daemon/survey/preview/scene.h"

#include "daemon/survey/preview/encoding.h"

#include <stdlib.h>

enum { BLOCK_BYTES = 4 << 20 };

static bool read_values(rc_scene *scene, const rc_stream *stream, rc_rows rows, int32_t columns,
                        double *values, rc_error *error) {
    const rc_row_type *row = &stream->view.row;
    int32_t block = (int32_t)(BLOCK_BYTES / rc_row_bytes(row)) + 1;
    void *stored = malloc(block * rc_row_bytes(row));
    bool ok = stored || rc_fail_memory(error);
    for (int32_t done = 0; ok && columns > 0 && done < rows.count; done += block) {
        rc_rows part = rc_rows_part(rows, done, block);
        ok = rc_stream_read(scene->store, stream, part, stored, error);
        for (int64_t i = 0; ok && i < part.count; i++)
            for (int32_t column = 0; column < columns; column++)
                *values++ =
                    rc_element_double(stored, row->dtype, (size_t)(i * row->elements + column));
    }
    free(stored);
    return ok;
}

static const char *column_label(rc_pen *pen, const rc_stream_spec *spec, const rc_row_type *row,
                                int32_t element) {
    int64_t width = rc_row_last_axis(row), column = element % width, start, stop;
    bool has_fields =
        spec->source.field_count == (size_t)row->elements && !spec->source.columns.count;
    const char *label = has_fields ? spec->source.fields[element]
                        : row->rank > 1
                            ? rc_pen_format(pen, "line %ld, column %ld", element / width, column)
                            : rc_pen_format(pen, "column %ld", column);
    for (const rc_kind_spec *kind = spec->kinds.entries;
         kind && kind < spec->kinds.entries + spec->kinds.count; kind++)
        if (rc_column_range_resolve(kind->columns, width, &start, &stop) && column >= start &&
            column < stop)
            return rc_pen_format(pen, "%s (%s)", label, rc_kind_names[kind->kind]);
    return label;
}

static json_t *gaps_json(rc_pen *pen, const rc_stream *stream, rc_rows gaps) {
    json_t *list = json_array();
    for (int32_t i = 0; i < gaps.count; i++) {
        const double *ends = stream->timeline.clock.stamps + gaps.list[i];
        rc_pen_append(pen, list,
                      json_pack("{sf sf sb}", "start", ends[0], "end", ends[1], "isPadding",
                                ends[1] - ends[0] > stream->max_gap));
    }
    return list;
}

/* The mean of those that are no gaps; 1 without any. */
static double mean_step(const rc_timeline *timeline, rc_rows gaps) {
    /* Under a max_gap that is too short, every step is one. */
    gaps.count = gaps.count < timeline->clock.count - 1 ? gaps.count : 0;
    double span = rc_timeline_end(timeline) - rc_timeline_start(timeline);
    for (int32_t i = 0; i < gaps.count; i++)
        span -= timeline->clock.stamps[gaps.list[i] + 1] - timeline->clock.stamps[gaps.list[i]];
    int32_t steps = timeline->clock.count - 1 - gaps.count;
    return steps > 0 ? span / steps : 1;
}

static bool add_source(rc_scene *scene, int32_t index, json_t *streams, rc_error *error) {
    rc_pen *pen = &scene->pen;
    const rc_stream *stream = &scene->episode->streams[index];
    const rc_stream_spec *spec = &scene->spec->items[scene->episode->item].streams[index];
    const rc_timeline *timeline = &stream->timeline;
    const rc_row_type *row = &stream->view.row;
    int32_t columns = rc_row_is_image(row) ? 0 : rc_shown_columns(row->elements);
    rc_rows rows, gaps;
    if (!rc_scene_choose_rows(scene, index, &rows, error) ||
        !rc_scene_find_gaps(scene, stream, &gaps, error))
        return false;
    size_t count = (size_t)rows.count;
    double *times = rc_pen_array(pen, count * (1 + (size_t)columns), sizeof *times);
    if (!times)
        return rc_fail_memory(error);
    if (!read_values(scene, stream, rows, columns, times + count, error))
        return false;
    for (int32_t i = 0; i < rows.count; i++)
        times[i] = rc_clock_time(&timeline->clock, rc_rows_at(rows, i));
    json_t *labels = json_array();
    for (int32_t i = 0; i < columns; i++)
        rc_pen_append(pen, labels, rc_pen_json(pen, column_label(pen, spec, row, i)));
    rc_pen_append(pen, streams,
                  json_pack("{so so ss si sI sf sf sf sf so so so so}", "name",
                            rc_pen_json(pen, spec->name), "dataset",
                            rc_pen_json(pen, stream->view.array.path), "interp",
                            rc_stream_interp_name(stream), "rows", timeline->clock.count, "width",
                            (json_int_t)row->elements, "start", rc_timeline_start(timeline), "end",
                            rc_timeline_end(timeline), "step", mean_step(timeline, gaps), "latency",
                            spec->latency, "labels", labels, "gaps", gaps_json(pen, stream, gaps),
                            "times", rc_encode_numbers(times, count), "values",
                            rc_encode_numbers(times + count, count * (size_t)columns)));
    return rc_pen_check(pen, error);
}

bool rc_scene_sources(rc_scene *scene, json_t *streams, rc_error *error) {
    for (int32_t i = 0; i < scene->spec->stream_count; i++)
        if (!add_source(scene, i, streams, error))
            return false;
    return true;
}
