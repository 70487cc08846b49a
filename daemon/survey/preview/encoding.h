/* How numbers and frames travel in the page: as base64 in JSON. NULL without memory. */
#ifndef RC_SURVEY_ENCODING_H
#define RC_SURVEY_ENCODING_H

#include "kernels/image/shape.h"

#include <jansson.h>

/* Little-endian float64, which keeps NaN and every digit. */
json_t *rc_encode_numbers(const double *numbers, size_t count);

/* A PNG of rows of 1, 3 or 4 levels a pixel. */
json_t *rc_encode_frame(const uint8_t *pixels, rc_frame_shape shape);

#endif
