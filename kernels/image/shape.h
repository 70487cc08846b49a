#pragma once

#include <stddef.h>
#include <stdint.h>

/* Pixels are uint8 [height, width, channels]. */
typedef struct rc_frame_shape {
    int32_t height, width, channels;
} rc_frame_shape;

static inline size_t rc_frame_bytes(rc_frame_shape shape) {
    return (size_t)shape.height * (size_t)shape.width * (size_t)shape.channels;
}
