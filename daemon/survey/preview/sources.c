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

/* NULL for a plain column. */
static const rc_kind_spec *kind_of(const rc_stream *stream, int32_t element) {
    int64_t width = rc_kinds_width(stream->kinds, &stream->view.row), column = element % width,
            start, stop;
    for (size_t i = 0; i < stream->kinds.count; i++) {
        const rc_kind_spec *kind = &stream->kinds.entries[i];
        if (kind->kind != RC_KIND_PLAIN &&
            rc_column_range_resolve(kind->columns, width, &start, &stop) && column >= start &&
            column < stop)
            return kind;
    }
    return NULL;
}

static const char *column_label(rc_builder *builder, const rc_stream_spec *spec,
                                const rc_stream *stream, int32_t element) {
    const rc_row_type *row = &stream->view.row;
    int64_t width = rc_row_last_axis(row), column = element % width;
    bool has_fields =
        spec->source.field_count == (size_t)row->elements && !spec->source.columns.count;
    const char *label = has_fields      ? spec->source.fields[element]
                        : row->rank > 1 ? rc_builder_format(builder, "line %ld, column %ld",
                                                            element / width, column)
                                        : rc_builder_format(builder, "column %ld", column);
    const rc_kind_spec *kind = kind_of(stream, element);
    return kind ? rc_builder_format(builder, "%s (%s%s)", label, rc_kind_names[kind->kind],
                                    kind->is_recognised ? ", recognised" : "")
                : label;
}

static json_t *gaps_json(rc_scene *scene, const rc_stream *stream) {
    json_t *list = json_array();
    int32_t count;
    const rc_gap *gaps = rc_scene_find_gaps(scene, stream, &count);
    for (int32_t i = 0; i < count; i++)
        rc_builder_append(&scene->builder, list,
                          json_pack("{sf sf sb}", "start", gaps[i].start, "end", gaps[i].end,
                                    "isPadding", gaps[i].is_padding));
    return list;
}

static bool add_source(rc_scene *scene, int32_t index, json_t *streams, rc_error *error) {
    rc_builder *builder = &scene->builder;
    const rc_stream *stream = &scene->episode->streams[index];
    const rc_stream_spec *spec = &scene->spec->items[scene->episode->item].streams[index];
    const rc_timeline *timeline = &stream->timeline;
    const rc_row_type *row = &stream->view.row;
    int32_t columns = rc_shown_columns_of(stream);
    rc_rows rows;
    if (!rc_scene_choose_rows(scene, index, &rows, error))
        return false;
    size_t count = (size_t)rows.count;
    double *times = rc_builder_array(builder, count * (1 + (size_t)columns), sizeof *times);
    if (!times)
        return rc_fail_memory(error);
    if (!read_values(scene, stream, rows, columns, times + count, error))
        return false;
    for (int32_t i = 0; i < rows.count; i++)
        times[i] = rc_clock_time(&timeline->clock, rc_rows_at(rows, i));
    json_t *labels = json_array(), *linear = json_array();
    for (int32_t i = 0; i < columns; i++) {
        rc_builder_append(builder, labels,
                          rc_builder_json(builder, column_label(builder, spec, stream, i)));
        rc_builder_append(builder, linear,
                          json_boolean(stream->interp == RC_INTERP_LINEAR && !kind_of(stream, i)));
    }
    rc_builder_append(
        builder, streams,
        json_pack("{so so ss si sI sf sf sf sf sb so so so so so}", "name",
                  rc_builder_json(builder, spec->name), "dataset",
                  rc_builder_json(builder, stream->view.array.path), "interp",
                  rc_stream_interp_name(stream), "rows", timeline->clock.count, "width",
                  (json_int_t)row->elements, "start", rc_timeline_start(timeline), "end",
                  rc_timeline_end(timeline) + stream->held, "step",
                  stream->step > 0 ? stream->step : 1, "latency", spec->latency, "isLatched",
                  spec->latched, "labels", labels, "isLinear", linear, "gaps",
                  gaps_json(scene, stream), "times", rc_encode_numbers(times, count), "values",
                  rc_encode_numbers(times + count, count * (size_t)columns)));
    return rc_builder_check(builder, error);
}

bool rc_scene_sources(rc_scene *scene, json_t *streams, rc_error *error) {
    for (int32_t i = 0; i < scene->spec->stream_count; i++)
        if (!add_source(scene, i, streams, error))
            return false;
    return true;
}
