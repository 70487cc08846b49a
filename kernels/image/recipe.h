/* What the image kernel is told: the stages that all frames of one camera pass, and for each frame
 * its address and its random draws. Nothing is checked on the device. */
#pragma once

#include "kernels/image/shape.h"
#include "proto/dtype.h"

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    RC_MAX_CHANNELS = 4,
    RC_LEVELS = 256,
    RC_WEIGHT_BITS = 15,            /* a filter's weights add up to exactly 2^15 */
    RC_MAX_RESIZE_ROW_BYTES = 24000 /* after the crop, so that a row fits in shared memory */
};

typedef struct rc_image_size {
    int32_t height, width;
} rc_image_size;

typedef struct rc_image_stages {
    bool flip_vertical;
    rc_image_size crop, resize; /* zeros leave the stage out */
    bool letterbox, antialias;
    bool jitter;
    bool contrast; /* the jitter includes it, so a frame's mean must be measured first */
    bool normalize;
    double mean[RC_MAX_CHANNELS], std[RC_MAX_CHANNELS]; /* of level / 255 */
    bool chw;
} rc_image_stages;

/* Under a resize, pixel i of the output is the sum over k < taps of weights[k * pitch + i] times
 * pixel firsts[i] + k of the crop. In a letterbox's borders the weights are zero. */
typedef struct rc_image_axis {
    int32_t cropped, length; /* before and after the resize */
    int32_t taps;
    int32_t pitch;                /* `length`, rounded up to 8 */
    size_t firsts_at, weights_at; /* in the tables: int32_t and uint16_t */
} rc_image_axis;

/* Vectors cannot look elements up quickly, so the CPU computes them where that changes no bit. */
typedef struct rc_level_formula {
    float slope[RC_MAX_CHANNELS], offset[RC_MAX_CHANNELS];
    rc_dtype dtype;
    bool is_exact; /* level * slope + offset, in float32 and then cast, gives the whole table */
} rc_level_formula;

enum { RC_FORMULA_BYTES = (sizeof(rc_level_formula) + 15) / 16 * 16 };

/* Its tables start with the output's element for each channel and level. The formula ends them. */
typedef struct rc_image_recipe {
    rc_frame_shape source;
    rc_image_axis rows, columns;
    int32_t element_size;
    bool flip_vertical, resize, jitter, contrast, chw;
    size_t table_bytes; /* a multiple of 16 */
} rc_image_recipe;

/* Three factors, and a shift in turns. */
typedef struct rc_jitter {
    float brightness, contrast, saturation, hue;
} rc_jitter;

typedef struct rc_job_frame {
    /* NULL for a black frame without jitter. The aligned four bytes around any pixel are read. */
    const uint8_t *pixels;
    void *out;
    uint8_t *mask;     /* receives `is_pad`, unless NULL */
    int32_t top, left; /* of the crop, in the flipped frame */
    rc_jitter jitter;
    unsigned long long grey_sum; /* 0, for the kernel to use */
    bool bgr, is_pad;
} rc_job_frame;

typedef struct rc_image_job {
    rc_image_recipe recipe;
    const char *tables; /* on the device like `frames`, and aligned to 16 bytes */
    rc_job_frame *frames;
    int32_t count;
} rc_image_job;

/* The crop lies within `source`, which has 1, 3 or 4 channels, and not 4 under jitter. `dtype` is a
 * float type, or uint8 without `normalize`. */
rc_image_recipe rc_image_recipe_of(const rc_image_stages *stages, rc_frame_shape source,
                                   rc_dtype dtype);

/* `tables` has the recipe's `table_bytes`, all zero. */
void rc_image_write_tables(const rc_image_stages *stages, const rc_image_recipe *recipe,
                           rc_dtype dtype, char *tables);

#ifdef __cplusplus
}
#endif
