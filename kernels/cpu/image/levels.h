/* From a row of levels to the output's elements. */
#ifndef RC_KERNELS_CPU_IMAGE_LEVELS_H
#define RC_KERNELS_CPU_IMAGE_LEVELS_H

#include "kernels/image/recipe.h"

/* The value of pixel x and channel c is first[c][x * stride]. */
typedef struct rc_level_row {
    const uint8_t *first[RC_MAX_CHANNELS];
    int stride;
} rc_level_row;

/* Writes row `y` of the frame at `out`. With `avx2` the bits are the same. */
void rc_store_levels(const rc_image_job *job, const rc_level_row *row, size_t y, bool avx2,
                     char *out);

#endif
