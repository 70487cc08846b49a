/* The image stages up to the jitter, in float64. It shares no code with the kernels. */
#pragma once

#include "kernels/image/recipe.h"

/* Unrounded levels, [height, width, channels]. `frame` is on the host; the caller frees them. */
double *reference_levels(const rc_image_stages *stages, rc_frame_shape source,
                         const rc_job_frame *frame, rc_image_size *size);
