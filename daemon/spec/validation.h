/* Which specs are for validation, and the spec for training that each belongs to. */
#pragma once

#include "daemon/spec/spec.h"

/* By the last word of the name: "20_percent_valid" is one, and "interval" is not. NULL is none. */
bool rc_split_is_validation(const char *split);
bool rc_split_is_training(const char *split);

/* The `val` part of a holdout; or some entry of `data` has a validation split, and none has another
 * split. So a spec that joins a train and a validation split is for training. */
bool rc_spec_is_validation(const rc_spec *spec);

/* The output's image stages. Without augmentation random crops are centred, and jitter is off. */
rc_image_spec rc_applied_image_stages(const rc_spec *spec, const rc_output_spec *output);

/* "20_percent_train" for the validation split "20_percent_valid". NULL without memory. */
const char *rc_matching_train_split(const char *split, rc_arena *arena);
