/* The CPU's work on images. Each function spreads it over the pool, and returns when all is done.
 */
#ifndef RC_KERNELS_CPU_IMAGE_IMAGE_H
#define RC_KERNELS_CPU_IMAGE_IMAGE_H

#include "kernels/backend.h"
#include "kernels/image/recipe.h"

bool rc_cpu_transform(rc_pool *pool, const rc_image_job *job, rc_error *error);

#endif
