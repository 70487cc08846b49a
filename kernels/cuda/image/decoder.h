/* The decoder's entries of rc_backend_ops. */
#pragma once

#include "kernels/image/decoder.h"

bool rc_gpu_decoder_open(rc_backend *backend, const rc_decoder_options *options,
                         rc_decoder **decoder, rc_error *error);
void rc_gpu_decoder_close(rc_decoder *decoder);
bool rc_gpu_decode(rc_decoder *decoder, rc_jpeg_list *list, rc_error *error);
