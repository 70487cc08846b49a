/* A sample's random crop and jitter: a pure function of its key and the output's name. */
#pragma once

#include "daemon/engine/schema/image_outputs.h"

/* For a position in an epoch's order, and for a sample that is asked for by its anchor. */
uint64_t rc_augment_key(uint64_t seed, uint64_t epoch, uint64_t position);
uint64_t rc_augment_key_of_anchor(int32_t episode, int32_t anchor);

rc_jitter rc_draw_jitter(const rc_image_output *output, uint64_t key);

/* Sets the frame's `top` and `left`. Cameras of any size get the same share of their slack. */
void rc_draw_crop(const rc_image_output *output, uint64_t key, int32_t step,
                  const rc_image_recipe *recipe, rc_job_frame *frame);
