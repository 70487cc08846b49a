/* The CPU's work on images. Each function spreads it over the pool, and waits for it. */
#pragma once

#include "kernels/image/decoder.h"
#include "kernels/image/recipe.h"

bool rc_cpu_transform(rc_pool *pool, const rc_image_job *job, bool avx2, rc_error *error);

/* The decoder's entries of rc_backend_ops. */
bool rc_cpu_decoder_open(rc_backend *backend, const rc_decoder_options *options,
                         rc_decoder **decoder, rc_error *error);
void rc_cpu_decoder_close(rc_decoder *decoder);
bool rc_cpu_decode(rc_decoder *decoder, rc_jpeg_list *list, rc_error *error);
