/* The outputs as the feed makes them. Each list of numbers runs over the samples, then the steps,
 * then the shown columns. */
#include "daemon/survey/preview/scene.h"

#include "daemon/survey/preview/encoding.h"
#include "daemon/survey/preview/probes.h"

#include <math.h>

/* What is kept of one tensor. */
typedef struct record {
    const rc_wire_tensor *tensor; /* NULL keeps nothing */
    int64_t width;                /* of a step */
    int32_t columns;
    double *values;
    size_t count;
} record;

typedef struct window {
    const rc_output_spec *spec;
    record values, mask, *probes;
    json_t *frames; /* for each sample; NULL for numbers */
    double range[2];
} window;

static record open_record(rc_scene *scene, const rc_output_spec *output, const char *name) {
    record r = {.tensor = rc_sample_run_tensor(scene->trial, name)};
    if (!r.tensor)
        return r;
    r.width = (int64_t)(rc_tensor_sample_bytes(r.tensor) / rc_dtype_size(r.tensor->dtype)) /
              output->step_count;
    r.columns = rc_shown_columns(r.width);
    r.values =
        rc_builder_array(&scene->builder, (size_t)scene->sample_count * (size_t)output->step_count,
                         (size_t)r.columns * sizeof *r.values);
    return r;
}

static void extend_record(const rc_scene *scene, const rc_output_spec *output, record *r) {
    for (int64_t step = 0; r->tensor && step < output->step_count; step++)
        for (int32_t column = 0; column < r->columns; column++)
            r->values[r->count++] =
                rc_element_double(scene->trial->sample + r->tensor->offset, r->tensor->dtype,
                                  (size_t)(step * r->width + column));
}

static json_t *record_json(const record *r) {
    return r->tensor ? rc_encode_numbers(r->values, r->count) : json_null();
}

static void open_window(rc_scene *scene, int32_t output, window *w) {
    const rc_output_spec *spec = &scene->spec->outputs[output];
    bool is_image = rc_scene_shows_frames(scene, spec);
    *w = (window){.spec = spec,
                  .values = open_record(scene, spec, is_image ? NULL : spec->name),
                  .mask = open_record(scene, spec, spec->mask_name),
                  .probes =
                      rc_builder_array(&scene->builder, (size_t)spec->from_count, sizeof(record)),
                  .frames = is_image ? json_array() : NULL,
                  .range = {INFINITY, -INFINITY}};
    for (int32_t part = 0; w->probes && part < spec->from_count; part++)
        w->probes[part] = open_record(scene, spec, rc_probe_name(output, part).text);
}

static void extend_window(rc_scene *scene, int32_t sample, window *w) {
    extend_record(scene, w->spec, &w->values);
    extend_record(scene, w->spec, &w->mask);
    for (int32_t part = 0; part < w->spec->from_count; part++)
        extend_record(scene, w->spec, &w->probes[part]);
    if (w->frames)
        rc_builder_append(&scene->builder, w->frames,
                          scene->has_frames[sample] ? rc_scene_frames(scene, w->spec, w->range)
                                                    : json_null());
}

typedef enum fact { TARGET, COVER, ROW, STAMP } fact;

static json_t *facts_json(rc_scene *scene, const rc_output_spec *output, int32_t part, fact what) {
    const rc_stream *stream = &scene->episode->streams[output->from[part]];
    size_t count = 0;
    double *facts = rc_builder_array(&scene->builder, (size_t)scene->sample_count,
                                     (size_t)output->step_count * sizeof *facts);
    for (int32_t i = 0; facts && i < scene->sample_count; i++) {
        for (int32_t step = 0; step < output->step_count; step++) {
            rc_target target = rc_step_target(scene->episode, output, scene->anchors[i], step);
            rc_pick pick = rc_stream_pick_at(stream, target);
            facts[count++] = what == TARGET  ? target.time
                             : what == COVER ? pick.cover
                             : what == ROW   ? rc_timeline_row(&stream->timeline, pick.row)
                                             : rc_clock_time(&stream->timeline.clock, pick.row);
        }
    }
    return rc_encode_numbers(facts, count);
}

static json_t *parts_json(rc_scene *scene, const window *w) {
    json_t *parts = json_array();
    for (int32_t part = 0; part < w->spec->from_count; part++)
        rc_builder_append(
            &scene->builder, parts,
            json_pack("{si so so so so}", "stream", w->spec->from[part], "covers",
                      facts_json(scene, w->spec, part, COVER), "values",
                      record_json(&w->probes[part]), "rows",
                      w->frames ? facts_json(scene, w->spec, part, ROW) : json_null(), "stamps",
                      w->frames ? facts_json(scene, w->spec, part, STAMP) : json_null()));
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

static json_t *frames_json(rc_scene *scene, const window *w) {
    if (!w->frames)
        return json_null();
    json_t *steps = json_array();
    int32_t count = rc_shown_steps_of_frames(w->spec);
    for (int32_t i = 0; i < count; i++)
        rc_builder_append(&scene->builder, steps,
                          json_integer(rc_spread(i, count, w->spec->step_count)));
    rc_frame_shape shape = rc_scene_frame_shape(scene, w->spec);
    return json_pack("{sb ss so s[ii] sO so}", "isStretched",
                     !rc_row_is_image(&scene->episode->streams[w->spec->from[0]].view.row),
                     "format", rc_frame_is_exact(shape) ? "png" : "jpeg", "steps", steps, "size",
                     shape.height, shape.width, "samples", w->frames, "range",
                     rc_encode_numbers(w->range, 2));
}

static json_t *window_json(rc_scene *scene, const window *w) {
    rc_builder *builder = &scene->builder;
    const rc_output_spec *spec = w->spec;
    const rc_wire_tensor *tensor = rc_sample_run_tensor(scene->trial, spec->name);
    json_t *steps = json_array(), *shape = json_array();
    for (int32_t i = 0; i < spec->step_count; i++)
        rc_builder_append(builder, steps, json_integer(spec->steps[i]));
    for (int axis = 0; axis < tensor->rank; axis++)
        rc_builder_append(builder, shape, json_integer((json_int_t)tensor->shape[axis]));
    return json_pack("{so ss so so sf ss sI si so so so so so}", "name",
                     rc_builder_json(builder, spec->name), "dtype", rc_dtype_name(tensor->dtype),
                     "shape", shape, "steps", steps, "hz", spec->hz, "stages",
                     stages_text(builder, spec), "width", (json_int_t)w->values.width, "columns",
                     w->values.columns, "targets", facts_json(scene, spec, 0, TARGET), "values",
                     record_json(&w->values), "mask", record_json(&w->mask), "parts",
                     parts_json(scene, w), "frames", frames_json(scene, w));
}

bool rc_scene_windows(rc_scene *scene, json_t *outputs, rc_error *error) {
    int32_t count = scene->spec->output_count;
    window *windows = rc_builder_array(&scene->builder, (size_t)count, sizeof *windows);
    if (!windows)
        return rc_fail_memory(error);
    for (int32_t o = 0; o < count; o++)
        open_window(scene, o, &windows[o]);
    bool ok = rc_builder_check(&scene->builder, error);
    for (int32_t i = 0; ok && i < scene->sample_count; i++) {
        ok = rc_sample_run_take(scene->trial, scene->index,
                                (int32_t)(scene->episode - scene->index->episodes),
                                scene->anchors[i], error);
        for (int32_t o = 0; ok && o < count; o++)
            extend_window(scene, i, &windows[o]);
    }
    for (int32_t o = 0; o < count; o++) {
        if (ok)
            rc_builder_append(&scene->builder, outputs, window_json(scene, &windows[o]));
        json_decref(windows[o].frames);
    }
    return ok && rc_builder_check(&scene->builder, error);
}
