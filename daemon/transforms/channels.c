#include "daemon/transforms/channels.h"

#include "daemon/dataset/rules/rules.h"

bool rc_output_has_pixels(const rc_output_spec *output, const rc_episode *example) {
    for (int32_t i = 0; i < output->from_count; i++)
        if (rc_image_has_pixels(example->streams[output->from[i]].image))
            return true;
    return false;
}

/* Frames are joined along their last axis: side by side, unless that is their channels'. */
rc_channels rc_output_channels(const rc_output_spec *output, const rc_episode *example) {
    const rc_stream *first = &example->streams[output->from[0]];
    const rc_row_type *row = &first->view.row;
    for (int32_t i = 0; i < output->from_count; i++) {
        const rc_stream *own = &example->streams[output->from[i]];
        if (own->image != first->image || rc_row_last_axis(&own->view.row) == 1)
            return (rc_channels){0};
    }
    if (!rc_image_has_pixels(first->image) || first->image == RC_IMAGE_HWC)
        return (rc_channels){0};
    return (rc_channels){first->image,
                         first->image == RC_IMAGE_CHW ? (int32_t)row->shape[row->rank - 3] : 1,
                         (int32_t)row->shape[row->rank - 2]};
}
