/* Which of an output's values share a statistic: those of a column, or in a frame those of a
 * channel. */
#pragma once

#include "daemon/dataset/index/index.h"

/* Zeroed where each column has its own, as it has in a frame with its channels last. */
typedef struct rc_channels {
    rc_image_kind image;
    int32_t count;
    int32_t plane_lines; /* a row's lines go through the channels in runs of this many */
} rc_channels;

rc_channels rc_output_channels(const rc_output_spec *output, const rc_episode *example);

/* Whether any of its streams has pixels. */
bool rc_output_has_pixels(const rc_output_spec *output, const rc_episode *example);
