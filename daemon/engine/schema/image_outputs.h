/* The outputs that the image kernel writes: those with an image stage, a codec of 8 bits or a
 * stream in BGR. Other images are only copied, which the gather does. */
#pragma once

#include "daemon/transforms/plans.h"

/* One output's stages for frames of one shape. */
typedef struct rc_image_variant {
    rc_image_recipe recipe;
    const char *tables; /* on the host */
} rc_image_variant;

/* Its tensor is [batch, steps, streams, ...shape], less the axes that the spec leaves out. */
typedef struct rc_image_output {
    const rc_output_spec *spec;
    rc_image_spec image; /* the spec's, as this loader applies it */
    rc_dtype dtype;
    rc_frame_shape shape;
    const int32_t *variants; /* [item][stream of `from`], as indexes of rc_image_outputs.variants */
    uint64_t name_key;       /* keeps its random draws apart from other outputs' */
    int64_t offset, mask_offset; /* as in rc_output; the schema sets them */
} rc_image_output;

/* Starts out zeroed. */
typedef struct rc_image_outputs {
    rc_image_output *outputs;
    rc_image_variant *variants;
    int32_t output_count, variant_count;
} rc_image_outputs;

/* Refuses `channels: bgr` on a stream that is no image. */
bool rc_image_outputs_check_streams(const rc_transform_plans *plans, rc_error *error);

bool rc_image_outputs_take(const rc_transform_plans *plans, const rc_output_spec *spec);

/* Refuses stages that the streams cannot take. `added` is valid until the next call. */
bool rc_image_outputs_add(rc_image_outputs *all, const rc_transform_plans *plans,
                          const rc_output_spec *spec, rc_image_output **added, rc_error *error);
