/* A sample's frames, turned back into levels that a browser can show. */
#pragma once

#include "daemon/dataset/streams/stream.h"
#include "kernels/image/shape.h"
#include "proto/wire.h"

#include <jansson.h>

typedef struct rc_frame_format {
    bool is_shown; /* as pictures, and not as numbers; otherwise the rest means nothing */
    bool is_planar;
    rc_frame_shape shape;
    rc_dtype dtype;
    const rc_image_stages *stages; /* NULL for frames that come as they are stored */
} rc_frame_format;

/* `stream` is the output's first. */
rc_frame_format rc_frame_format_of(const rc_output_spec *output, const rc_stream *stream,
                                   const rc_wire_tensor *tensor);

/* Frame `index` of a tensor, whose least and greatest value extend `range`. NULL without memory. */
json_t *rc_frame_json(const rc_frame_format *format, const char *tensor, size_t index,
                      double range[2]);
