#include "daemon/survey/preview/frames.h"

#include "daemon/dataset/rules/rules.h"
#include "daemon/survey/preview/encoding.h"

#include <math.h>
#include <stdlib.h>

/* A level is (value * scale + offset) of the brightest. */
typedef struct tone {
    bool is_planar;
    double scale[4], offset[4];
} tone;

rc_frame_format rc_frame_format_of(const rc_output_spec *output, const rc_stream *stream,
                                   const rc_wire_tensor *tensor) {
    const rc_row_type *row = &stream->view.row;
    rc_frame_format format = {.dtype = tensor->dtype};
    /* Only uint8 with the channels last goes through the image stages. */
    if (rc_row_is_image(row))
        format.stages = &output->image.stages;
    else if (!rc_image_has_pixels(stream->image) || row->rank > 3 || output->from_count > 1 ||
             output->ops.count > 0)
        return format;
    format.is_planar = format.stages ? format.stages->chw
                                     : stream->image == RC_IMAGE_CHW ||
                                           (stream->image != RC_IMAGE_HWC && row->shape[0] == 1);
    const uint64_t *axes = tensor->shape + tensor->rank - row->rank;
    bool chw = row->rank == 3 && format.is_planar;
    format.shape = (rc_frame_shape){(int32_t)axes[chw], (int32_t)axes[1 + chw],
                                    row->rank == 2 ? 1 : (int32_t)axes[chw ? 0 : 2]};
    format.is_shown = format.stages || format.shape.channels == 1 || format.shape.channels == 3;
    return format;
}

static tone undo_stages(const rc_image_stages *stages) {
    tone t = {stages->chw, {0}, {0}};
    for (int c = 0; c < 4; c++) {
        t.scale[c] = stages->normalize ? stages->std[c] : 1.0 / UINT8_MAX;
        t.offset[c] = stages->normalize ? stages->mean[c] : 0;
    }
    return t;
}

/* Depth and labels have no levels, so the frame's own range runs from black to white. */
static tone stretch(bool planar, const double range[2]) {
    tone t = {planar, {0}, {0}};
    for (int c = 0; c < 4 && range[1] > range[0]; c++) {
        t.scale[c] = 1 / (range[1] - range[0]);
        t.offset[c] = -range[0] * t.scale[c];
    }
    return t;
}

static double value_at(const char *frame, rc_dtype dtype, size_t at) {
    return dtype == RC_UINT8 ? (uint8_t)frame[at] : rc_element_double(frame, dtype, at);
}

static void extend_range(double range[2], double value) {
    range[0] = isfinite(value) && value < range[0] ? value : range[0];
    range[1] = isfinite(value) && value > range[1] ? value : range[1];
}

static void to_levels(const char *frame, rc_dtype dtype, rc_frame_shape shape, tone t,
                      uint8_t *levels) {
    size_t pixels = (size_t)shape.height * (size_t)shape.width, channels = (size_t)shape.channels;
    for (size_t pixel = 0; pixel < pixels; pixel++) {
        for (size_t c = 0; c < channels; c++) {
            double value =
                value_at(frame, dtype, t.is_planar ? c * pixels + pixel : pixel * channels + c);
            value = (value * t.scale[c] + t.offset[c]) * UINT8_MAX;
            *levels++ = value > UINT8_MAX ? UINT8_MAX : value > 0 ? (uint8_t)lrint(value) : 0;
        }
    }
}

json_t *rc_frame_json(const rc_frame_format *format, const char *tensor, size_t index,
                      double range[2]) {
    rc_frame_shape shape = format->shape;
    size_t elements = (size_t)shape.height * (size_t)shape.width * (size_t)shape.channels;
    const char *frame = tensor + index * elements * rc_dtype_size(format->dtype);
    uint8_t *levels = malloc(elements);
    if (!levels)
        return NULL;
    double own[2] = {INFINITY, -INFINITY};
    for (size_t at = 0; at < elements; at++)
        extend_range(own, value_at(frame, format->dtype, at));
    extend_range(range, own[0]);
    extend_range(range, own[1]);
    to_levels(frame, format->dtype, shape,
              format->stages ? undo_stages(format->stages) : stretch(format->is_planar, own),
              levels);
    json_t *encoded = rc_encode_frame(levels, shape);
    free(levels);
    return encoded;
}
