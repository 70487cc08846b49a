/* From rows of levels to the output's elements. */
#pragma once

#include "kernels/image/recipe.h"

/* The value of channel c at pixel x of the i-th row is first[c][i * pitch + x * stride]. */
typedef struct rc_level_rows {
    const uint8_t *first[RC_MAX_CHANNELS];
    int64_t pitch;
    int stride;
    int32_t y, count;        /* the frame's rows that these are */
    const uint8_t *upcoming; /* a whole stored frame to prefetch meanwhile, or NULL */
} rc_level_rows;

/* Writes them into the frame at `out`. With `avx2` the bits are the same. */
void rc_store_levels(const rc_image_job *job, const rc_level_rows *rows, bool avx2, char *out);
