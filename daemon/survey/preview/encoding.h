/* How numbers and frames travel in the page: as base64 in JSON. NULL without memory. */
#pragma once

#include "kernels/image/shape.h"

#include <jansson.h>
#include <stdbool.h>

/* Little-endian float64, which keeps NaN and every digit. */
json_t *rc_encode_numbers(const double *numbers, size_t count);

/* Small frames keep every level, as PNGs. Large ones become JPEGs, so that many fit in a page. */
static inline bool rc_frame_is_exact(rc_frame_shape shape) {
    return (int64_t)shape.height * shape.width <= 128L * 128 || shape.channels == 4 ||
           shape.height > UINT16_MAX / 2 || shape.width > UINT16_MAX / 2;
}

/* Rows of 1, 3 or 4 levels a pixel. */
json_t *rc_encode_frame(const uint8_t *pixels, rc_frame_shape shape);
