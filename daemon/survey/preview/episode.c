#include "daemon/survey/preview/episode.h"

#include "daemon/survey/preview/encoding.h"
#include "daemon/survey/preview/frames.h"
#include "daemon/survey/preview/raw_outputs.h"

#include <math.h>
#include <stdlib.h>

enum { BLOCK_BYTES = 4 << 20 };

static bool read_values(rc_excerpt *excerpt, const rc_stream *stream, rc_rows rows, int32_t columns,
                        double *values, rc_error *error) {
    const rc_row_type *row = &stream->view.row;
    int32_t block = (int32_t)(BLOCK_BYTES / rc_row_bytes(row)) + 1;
    void *stored = malloc(block * rc_row_bytes(row));
    bool ok = stored || rc_fail_memory(error);
    for (int32_t done = 0; ok && columns > 0 && done < rows.count; done += block) {
        rc_rows part = rc_rows_part(rows, done, block);
        ok = rc_stream_read(excerpt->store, stream, part, stored, error);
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

static json_t *gaps_json(rc_excerpt *excerpt, const rc_stream *stream) {
    json_t *list = json_array();
    int32_t count;
    const rc_gap *gaps = rc_excerpt_find_gaps(excerpt, stream, &count);
    for (int32_t i = 0; i < count; i++)
        rc_builder_append(&excerpt->builder, list,
                          json_pack("{sf sf sb}", "start", gaps[i].start, "end", gaps[i].end,
                                    "isPadding", gaps[i].is_padding));
    return list;
}

static bool add_source(rc_excerpt *excerpt, int32_t index, json_t *streams, rc_error *error) {
    rc_builder *builder = &excerpt->builder;
    const rc_stream *stream = &excerpt->episode->streams[index];
    const rc_stream_spec *spec = &excerpt->spec->items[excerpt->episode->item].streams[index];
    const rc_timeline *timeline = &stream->timeline;
    const rc_row_type *row = &stream->view.row;
    int32_t columns = rc_shown_columns_of(stream);
    rc_rows rows;
    if (!rc_excerpt_choose_rows(excerpt, index, &rows, error))
        return false;
    size_t count = (size_t)rows.count;
    double *times = rc_builder_array(builder, count * (1 + (size_t)columns), sizeof *times);
    if (!times)
        return rc_fail_memory(error);
    if (!read_values(excerpt, stream, rows, columns, times + count, error))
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
                  gaps_json(excerpt, stream), "times", rc_encode_numbers(times, count), "values",
                  rc_encode_numbers(times + count, count * (size_t)columns)));
    return rc_builder_check(builder, error);
}

/* What is shown of one tensor. */
typedef struct tensor_values {
    const rc_wire_tensor *tensor; /* NULL keeps nothing */
    int64_t width;                /* of a step */
    int32_t columns;
    double *values;
    size_t count;
} tensor_values;

typedef struct shown_window {
    const rc_output_spec *spec;
    const rc_wire_tensor *tensor;
    tensor_values values, mask, *raw;
    rc_frame_format format;
    json_t *frames; /* for each sample; NULL for numbers */
    double range[2];
} shown_window;

static tensor_values open_values(rc_excerpt *excerpt, const rc_output_spec *output,
                                 const char *name) {
    tensor_values r = {.tensor = rc_sample_run_tensor(excerpt->run, name)};
    if (!r.tensor)
        return r;
    r.width = (int64_t)(rc_tensor_sample_bytes(r.tensor) / rc_dtype_size(r.tensor->dtype)) /
              output->step_count;
    r.columns = rc_shown_columns(r.width);
    r.values = rc_builder_array(&excerpt->builder,
                                (size_t)excerpt->sample_count * (size_t)output->step_count,
                                (size_t)r.columns * sizeof *r.values);
    return r;
}

static void extend_values(const rc_excerpt *excerpt, const rc_output_spec *output,
                          tensor_values *r) {
    for (int64_t step = 0; r->tensor && step < output->step_count; step++)
        for (int32_t column = 0; column < r->columns; column++)
            r->values[r->count++] =
                rc_element_double(excerpt->run->sample + r->tensor->offset, r->tensor->dtype,
                                  (size_t)(step * r->width + column));
}

static json_t *values_json(const tensor_values *r) {
    return r->tensor ? rc_encode_numbers(r->values, r->count) : json_null();
}

static void open_window(rc_excerpt *excerpt, int32_t output, shown_window *w) {
    const rc_output_spec *spec = &excerpt->spec->outputs[output];
    const rc_wire_tensor *tensor = rc_sample_run_tensor(excerpt->run, spec->name);
    rc_frame_format format =
        rc_frame_format_of(spec, &excerpt->episode->streams[spec->from[0]], tensor);
    *w = (shown_window){
        .spec = spec,
        .tensor = tensor,
        .format = format,
        .values = open_values(excerpt, spec, format.is_shown ? NULL : spec->name),
        .mask = open_values(excerpt, spec, spec->mask_name),
        .raw = rc_builder_array(&excerpt->builder, (size_t)spec->from_count, sizeof(tensor_values)),
        .frames = format.is_shown ? json_array() : NULL,
        .range = {INFINITY, -INFINITY}};
    for (int32_t part = 0; w->raw && part < spec->from_count; part++)
        w->raw[part] = open_values(excerpt, spec, rc_raw_output_name(output, part).text);
}

/* The sample at hand, over the shown steps and then the cameras. */
static json_t *sample_frames(rc_excerpt *excerpt, shown_window *w) {
    json_t *frames = json_array();
    size_t cameras = (size_t)w->spec->from_count;
    for (int32_t i = 0, count = rc_shown_steps_of_frames(w->spec); i < count; i++)
        for (size_t camera = 0; camera < cameras; camera++)
            rc_builder_append(
                &excerpt->builder, frames,
                rc_frame_json(&w->format, excerpt->run->sample + w->tensor->offset,
                              (size_t)rc_spread(i, count, w->spec->step_count) * cameras + camera,
                              w->range));
    return frames;
}

static void extend_window(rc_excerpt *excerpt, int32_t sample, shown_window *w) {
    extend_values(excerpt, w->spec, &w->values);
    extend_values(excerpt, w->spec, &w->mask);
    for (int32_t part = 0; part < w->spec->from_count; part++)
        extend_values(excerpt, w->spec, &w->raw[part]);
    if (w->frames)
        rc_builder_append(&excerpt->builder, w->frames,
                          excerpt->has_frames[sample] ? sample_frames(excerpt, w) : json_null());
}

typedef enum step_fact { TARGET, COVER, ROW, STAMP } step_fact;

static json_t *facts_json(rc_excerpt *excerpt, const rc_output_spec *output, int32_t part,
                          step_fact what) {
    const rc_stream *stream = &excerpt->episode->streams[output->from[part]];
    size_t count = 0;
    double *facts = rc_builder_array(&excerpt->builder, (size_t)excerpt->sample_count,
                                     (size_t)output->step_count * sizeof *facts);
    for (int32_t i = 0; facts && i < excerpt->sample_count; i++) {
        for (int32_t step = 0; step < output->step_count; step++) {
            rc_target target = rc_step_target(excerpt->episode, output, excerpt->anchors[i], step);
            rc_pick pick = rc_stream_pick_at(stream, target);
            facts[count++] = what == TARGET  ? target.time
                             : what == COVER ? pick.cover
                             : what == ROW   ? rc_timeline_row(&stream->timeline, pick.row)
                                             : rc_clock_time(&stream->timeline.clock, pick.row);
        }
    }
    return rc_encode_numbers(facts, count);
}

static json_t *parts_json(rc_excerpt *excerpt, const shown_window *w) {
    json_t *parts = json_array();
    for (int32_t part = 0; part < w->spec->from_count; part++)
        rc_builder_append(
            &excerpt->builder, parts,
            json_pack("{si so so so so}", "stream", w->spec->from[part], "covers",
                      facts_json(excerpt, w->spec, part, COVER), "values",
                      values_json(&w->raw[part]), "rows",
                      w->frames ? facts_json(excerpt, w->spec, part, ROW) : json_null(), "stamps",
                      w->frames ? facts_json(excerpt, w->spec, part, STAMP) : json_null()));
    return parts;
}

static const char *stages_text(rc_builder *builder, const rc_output_spec *output) {
    const rc_stages_spec *numbers = &output->stages;
    const rc_image_stages *images = &output->image.stages;
    const struct {
        bool present;
        const char *name;
    } stages[] = {
        {numbers->relative_count > 0, "relative"},
        {numbers->rotation != RC_KIND_PLAIN, "rotation"},
        {numbers->normalize_count > 0, "normalize"},
        {numbers->pad_to > 0, "pad_to"},
        {output->ops.count > 0, "ops"},
        {images->flip_vertical, "flip_vertical"},
        {images->crop.height > 0, "crop"},
        {images->resize.height > 0, "resize"},
        {images->jitter, "jitter"},
        {images->normalize, "normalize"},
    };
    const char *text = "";
    for (size_t i = 0; i < sizeof stages / sizeof *stages; i++)
        text = rc_builder_join(builder, text, ", ", stages[i].present ? stages[i].name : "");
    return text;
}

static json_t *frames_json(rc_excerpt *excerpt, const shown_window *w) {
    if (!w->frames)
        return json_null();
    json_t *steps = json_array();
    int32_t count = rc_shown_steps_of_frames(w->spec);
    for (int32_t i = 0; i < count; i++)
        rc_builder_append(&excerpt->builder, steps,
                          json_integer(rc_spread(i, count, w->spec->step_count)));
    rc_frame_shape shape = w->format.shape;
    return json_pack("{sb ss so s[ii] sO so}", "isStretched", !w->format.stages, "format",
                     rc_frame_is_exact(shape) ? "png" : "jpeg", "steps", steps, "size",
                     shape.height, shape.width, "samples", w->frames, "range",
                     rc_encode_numbers(w->range, 2));
}

static json_t *window_json(rc_excerpt *excerpt, const shown_window *w) {
    rc_builder *builder = &excerpt->builder;
    const rc_output_spec *spec = w->spec;
    const rc_wire_tensor *tensor = w->tensor;
    json_t *steps = json_array(), *shape = json_array();
    for (int32_t i = 0; i < spec->step_count; i++)
        rc_builder_append(builder, steps, json_integer(spec->steps[i]));
    for (int axis = 0; axis < tensor->rank; axis++)
        rc_builder_append(builder, shape, json_integer((json_int_t)tensor->shape[axis]));
    return json_pack("{so ss so so sf ss sI si so so so so so}", "name",
                     rc_builder_json(builder, spec->name), "dtype", rc_dtype_name(tensor->dtype),
                     "shape", shape, "steps", steps, "hz", spec->hz, "stages",
                     stages_text(builder, spec), "width", (json_int_t)w->values.width, "columns",
                     w->values.columns, "targets", facts_json(excerpt, spec, 0, TARGET), "values",
                     values_json(&w->values), "mask", values_json(&w->mask), "parts",
                     parts_json(excerpt, w), "frames", frames_json(excerpt, w));
}

static bool draw_windows(rc_excerpt *excerpt, json_t *outputs, rc_error *error) {
    int32_t count = excerpt->spec->output_count;
    shown_window *windows = rc_builder_array(&excerpt->builder, (size_t)count, sizeof *windows);
    if (!windows)
        return rc_fail_memory(error);
    for (int32_t o = 0; o < count; o++)
        open_window(excerpt, o, &windows[o]);
    bool ok = rc_builder_check(&excerpt->builder, error);
    for (int32_t i = 0; ok && i < excerpt->sample_count; i++) {
        ok = rc_sample_run_take(excerpt->run, excerpt->index,
                                (int32_t)(excerpt->episode - excerpt->index->episodes),
                                excerpt->anchors[i], error);
        for (int32_t o = 0; ok && o < count; o++)
            extend_window(excerpt, i, &windows[o]);
    }
    for (int32_t o = 0; o < count; o++) {
        if (ok)
            rc_builder_append(&excerpt->builder, outputs, window_json(excerpt, &windows[o]));
        json_decref(windows[o].frames);
    }
    return ok && rc_builder_check(&excerpt->builder, error);
}
static json_t *episode_json(rc_excerpt *excerpt, json_t *streams, json_t *outputs) {
    rc_builder *builder = &excerpt->builder;
    const rc_episode *episode = excerpt->episode;
    size_t count = (size_t)excerpt->sample_count;
    double *times = rc_builder_array(builder, 2 * count, sizeof *times);
    if (!times)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        times[i] = rc_clock_time(&episode->anchors.clock, excerpt->anchors[i]);
        times[count + i] = rc_episode_frame(episode, excerpt->anchors[i]);
    }
    return json_pack(
        "{si so so so sb si so so sO sO}", "index", (int)(episode - excerpt->index->episodes),
        "name", rc_builder_json(builder, episode->name), "file",
        rc_builder_json(builder, episode->file->path), "task",
        rc_builder_json(builder, episode->task), "inSeconds", episode->in_seconds, "samples",
        episode->samples, "times", rc_encode_numbers(times, count), "frames",
        rc_encode_numbers(times + count, count), "streams", streams, "outputs", outputs);
}

bool rc_excerpt_draw(rc_excerpt *excerpt, json_t *episodes, rc_error *error) {
    json_t *streams = json_array(), *outputs = json_array();
    bool ok = rc_excerpt_choose_samples(excerpt, error);
    for (int32_t i = 0; ok && i < excerpt->spec->stream_count; i++)
        ok = add_source(excerpt, i, streams, error);
    if ((ok = ok && draw_windows(excerpt, outputs, error)))
        rc_builder_append(&excerpt->builder, episodes, episode_json(excerpt, streams, outputs));
    json_decref(streams);
    json_decref(outputs);
    return ok && rc_builder_check(&excerpt->builder, error);
}
