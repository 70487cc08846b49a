/* A sample's frames, turned back into levels that a browser can show. */
#include "daemon/survey/preview/scene.h"

#include "daemon/survey/preview/encoding.h"

#include <math.h>
#include <stdlib.h>

/* A level is (value * scale + offset) of the brightest. */
typedef struct tone {
    bool is_planar;
    double scale[4], offset[4];
} tone;

static const rc_stream *stream_of(const rc_scene *scene, const rc_output_spec *output) {
    return &scene->episode->streams[output->from[0]];
}

/* Only uint8 with the channels last goes through the image stages. Others come as they are stored.
 */
static bool has_stages(const rc_scene *scene, const rc_output_spec *output) {
    return rc_row_is_image(&stream_of(scene, output)->view.row);
}

static bool is_planar(const rc_scene *scene, const rc_output_spec *output) {
    const rc_stream *stream = stream_of(scene, output);
    return has_stages(scene, output)
               ? output->image.stages.chw
               : stream->image == RC_IMAGE_CHW ||
                     (stream->image != RC_IMAGE_HWC && stream->view.row.shape[0] == 1);
}

rc_frame_shape rc_scene_frame_shape(const rc_scene *scene, const rc_output_spec *output) {
    const rc_wire_tensor *tensor = rc_sample_run_tensor(scene->trial, output->name);
    int rank = stream_of(scene, output)->view.row.rank;
    const uint64_t *axes = tensor->shape + tensor->rank - rank;
    bool chw = rank == 3 && is_planar(scene, output);
    return (rc_frame_shape){(int32_t)axes[chw], (int32_t)axes[1 + chw],
                            rank == 2 ? 1 : (int32_t)axes[chw ? 0 : 2]};
}

bool rc_scene_shows_frames(const rc_scene *scene, const rc_output_spec *output) {
    const rc_stream *stream = stream_of(scene, output);
    if (has_stages(scene, output))
        return true;
    if (!rc_image_has_pixels(stream->image) || stream->view.row.rank > 3 ||
        output->from_count > 1 || output->ops.count > 0)
        return false;
    int32_t channels = rc_scene_frame_shape(scene, output).channels;
    return channels == 1 || channels == 3;
}

static tone undo_stages(const rc_image_stages *stages) {
    tone t = {stages->chw, {0}, {0}};
    for (int c = 0; c < 4; c++) {
        t.scale[c] = stages->normalize ? stages->std[c] : 1.0 / UINT8_MAX;
        t.offset[c] = stages->normalize ? stages->mean[c] : 0;
    }
    return t;
}

/* Depth and labels have no levels, so the frame's own range runs from black to white. */
static tone stretch(bool planar, const double range[2]) {
    tone t = {planar, {0}, {0}};
    for (int c = 0; c < 4 && range[1] > range[0]; c++) {
        t.scale[c] = 1 / (range[1] - range[0]);
        t.offset[c] = -range[0] * t.scale[c];
    }
    return t;
}

static double value_at(const char *frame, rc_dtype dtype, size_t at) {
    return dtype == RC_UINT8 ? (uint8_t)frame[at] : rc_element_double(frame, dtype, at);
}

static void extend_range(double range[2], double value) {
    range[0] = isfinite(value) && value < range[0] ? value : range[0];
    range[1] = isfinite(value) && value > range[1] ? value : range[1];
}

static void to_levels(const char *frame, rc_dtype dtype, rc_frame_shape shape, tone t,
                      uint8_t *levels) {
    size_t pixels = (size_t)shape.height * (size_t)shape.width, channels = (size_t)shape.channels;
    for (size_t pixel = 0; pixel < pixels; pixel++) {
        for (size_t c = 0; c < channels; c++) {
            double value =
                value_at(frame, dtype, t.is_planar ? c * pixels + pixel : pixel * channels + c);
            value = (value * t.scale[c] + t.offset[c]) * UINT8_MAX;
            *levels++ = value > UINT8_MAX ? UINT8_MAX : value > 0 ? (uint8_t)lrint(value) : 0;
        }
    }
}

json_t *rc_scene_frames(const rc_scene *scene, const rc_output_spec *output, double range[2]) {
    const rc_wire_tensor *tensor = rc_sample_run_tensor(scene->trial, output->name);
    rc_frame_shape shape = rc_scene_frame_shape(scene, output);
    size_t elements = (size_t)shape.height * (size_t)shape.width * (size_t)shape.channels;
    size_t bytes = elements * rc_dtype_size(tensor->dtype);
    uint8_t *levels = malloc(elements);
    json_t *frames = json_array();
    bool ok = levels != NULL;
    for (int32_t i = 0, count = rc_shown_steps_of_frames(output); ok && i < count; i++) {
        size_t first = (size_t)rc_spread(i, count, output->step_count) * (size_t)output->from_count;
        for (int32_t camera = 0; ok && camera < output->from_count; camera++) {
            const char *frame =
                scene->trial->sample + tensor->offset + (first + (size_t)camera) * bytes;
            double own[2] = {INFINITY, -INFINITY};
            for (size_t at = 0; at < elements; at++)
                extend_range(own, value_at(frame, tensor->dtype, at));
            extend_range(range, own[0]);
            extend_range(range, own[1]);
            to_levels(frame, tensor->dtype, shape,
                      has_stages(scene, output) ? undo_stages(&output->image.stages)
                                                : stretch(is_planar(scene, output), own),
                      levels);
            ok = json_array_append_new(frames, rc_encode_frame(levels, shape)) == 0;
        }
    }
    free(levels);
    if (!ok)
        json_decref(frames);
    return ok ? frames : NULL;
}
