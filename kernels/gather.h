/* What every gather shares: how a plan's entries become sources and addresses in a slot. */
#pragma once

#include "kernels/column_op.h"
#include "kernels/span.h"

/* `step` counts from the output's first, here and below. */
RC_SHARED rc_target rc_gather_target(const rc_recipe *recipe, const rc_output *output,
                                     const rc_sample *sample, int32_t step) {
    return rc_target_of(&sample->anchors, sample->anchor, recipe->steps[output->first_step + step],
                        output->hz);
}

RC_SHARED rc_pick rc_gather_pick(const rc_recipe *recipe, const rc_output *output,
                                 const rc_sample *sample, const rc_track *track, int32_t step) {
    if (track->picks)
        return track->picks[step];
    return rc_pick_at(track, rc_gather_target(recipe, output, sample, step));
}

RC_SHARED rc_blend rc_gather_blend(const rc_output *output, const rc_part *part,
                                   const rc_track *track, rc_pick pick) {
    int64_t row_bytes = (int64_t)part->width * rc_element_size((rc_dtype)track->dtype);
    const char *row = (const char *)track->rows + pick.row * row_bytes;
    rc_blend blend = {row, row + row_bytes, pick.weight, (rc_dtype)track->dtype,
                      (rc_dtype)output->dtype};
    return blend;
}

RC_SHARED const rc_program *rc_gather_program(const rc_recipe *recipe, const rc_output *output,
                                              const rc_sample *sample) {
    return &recipe->programs[output->first_program + sample->tracks[output->first_part].program];
}

RC_SHARED rc_pick rc_gather_base_pick(const rc_sample *sample, const rc_track *track) {
    if (track->picks)
        return track->picks[0];
    return rc_pick_at(track, rc_target_of(&sample->anchors, sample->anchor, 0, 0));
}

/* `part` counts from the output's first. */
RC_SHARED rc_reading rc_gather_reading(const rc_output *output, const rc_program *program,
                                       int32_t part, const rc_track *track, rc_pick pick) {
    return rc_reading_of(track->rows, (rc_dtype)track->dtype, output->width / output->run,
                         program->part_columns[part], pick, output->pad_zero);
}

/* `pick` is the track's at that step. `step` is negative for a base. */
RC_SHARED rc_row_span rc_gather_span(const rc_recipe *recipe, const rc_output *output,
                                     const rc_sample *sample, const rc_track *track, int32_t step,
                                     rc_pick pick) {
    if (track->picks)
        return track->spans ? track->spans[step < 0 ? 0 : step] : rc_span_of_none();
    int32_t offset = step < 0 ? 0 : recipe->steps[output->first_step + step];
    return rc_span_at(track, rc_tick_of(&sample->anchors, sample->anchor, offset, output->hz),
                      pick);
}

RC_SHARED char *rc_gather_row(const rc_output *output, const rc_sample *sample, int32_t step) {
    int64_t row = (int64_t)sample->batch_index * output->step_count + step;
    return sample->slot + output->offset +
           row * output->width * rc_element_size((rc_dtype)output->dtype);
}

/* Where the part's first element goes. */
RC_SHARED char *rc_gather_address(const rc_output *output, const rc_part *part,
                                  const rc_sample *sample, int32_t step) {
    return rc_gather_row(output, sample, step) +
           (int64_t)part->column * rc_element_size((rc_dtype)output->dtype);
}

RC_SHARED void rc_gather_write_mask(const rc_output *output, const rc_sample *sample, int32_t step,
                                    bool padding) {
    if (output->mask_offset >= 0)
        sample
            ->slot[output->mask_offset + (int64_t)sample->batch_index * output->step_count + step] =
            (char)padding;
}

RC_SHARED void rc_gather_write_labels(const rc_recipe *recipe, const rc_sample *sample) {
    ((int64_t *)(sample->slot + recipe->episode_index_offset))[sample->batch_index] =
        sample->episode_index;
    ((int64_t *)(sample->slot + recipe->frame_index_offset))[sample->batch_index] =
        sample->frame_index;
    if (recipe->timestamp_offset >= 0)
        ((double *)(sample->slot + recipe->timestamp_offset))[sample->batch_index] =
            sample->timestamp;
}
