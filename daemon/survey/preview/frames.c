/* A sample's frames, turned back into levels that a browser can show. */
#include "daemon/survey/preview/scene.h"

#include "daemon/survey/preview/encoding.h"

#include <math.h>
#include <stdlib.h>

static void to_levels(const char *frame, rc_dtype dtype, rc_frame_shape shape,
                      const rc_image_stages *stages, uint8_t *levels, double range[2]) {
    size_t pixels = (size_t)shape.height * (size_t)shape.width, channels = (size_t)shape.channels;
    for (size_t pixel = 0; pixel < pixels; pixel++) {
        for (size_t c = 0; c < channels; c++) {
            size_t at = stages->chw ? c * pixels + pixel : pixel * channels + c;
            double value =
                dtype == RC_UINT8 ? (uint8_t)frame[at] : (double)rc_element_at(frame, dtype, at);
            range[0] = value < range[0] ? value : range[0];
            range[1] = value > range[1] ? value : range[1];
            if (stages->normalize)
                value = (value * stages->std[c] + stages->mean[c]) * UINT8_MAX;
            *levels++ = value > UINT8_MAX ? UINT8_MAX : value > 0 ? (uint8_t)lrint(value) : 0;
        }
    }
}

rc_frame_shape rc_scene_frame_shape(const rc_scene *scene, const rc_output_spec *output) {
    const rc_wire_tensor *tensor = rc_trial_tensor(scene->trial, output->name);
    const uint64_t *axes = tensor->shape + tensor->rank - 3;
    bool chw = output->image.stages.chw;
    return (rc_frame_shape){(int32_t)axes[chw], (int32_t)axes[1 + chw], (int32_t)axes[chw ? 0 : 2]};
}

json_t *rc_scene_frames(const rc_scene *scene, const rc_output_spec *output, double range[2]) {
    const rc_image_stages *stages = &output->image.stages;
    const rc_wire_tensor *tensor = rc_trial_tensor(scene->trial, output->name);
    rc_frame_shape shape = rc_scene_frame_shape(scene, output);
    size_t elements = (size_t)shape.height * (size_t)shape.width * (size_t)shape.channels;
    size_t bytes = elements * rc_dtype_size(tensor->dtype);
    uint8_t *levels = malloc(elements);
    json_t *frames = json_array();
    bool ok = levels != NULL;
    for (int32_t i = 0, count = rc_shown_steps_of_frames(output); ok && i < count; i++) {
        size_t first = (size_t)rc_spread(i, count, output->step_count) * (size_t)output->from_count;
        for (int32_t camera = 0; ok && camera < output->from_count; camera++) {
            to_levels(scene->trial->sample + tensor->offset + (first + (size_t)camera) * bytes,
                      tensor->dtype, shape, stages, levels, range);
            ok = json_array_append_new(frames, rc_encode_frame(levels, shape)) == 0;
        }
    }
    free(levels);
    if (!ok)
        json_decref(frames);
    return ok ? frames : NULL;
}
