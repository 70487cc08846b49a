/* The episodes that a spec's statistics are measured on: its own, or for validation those of the
 * matching train part or split. */
#pragma once

#include "daemon/statistics/pass.h"
#include "daemon/transforms/plans.h"

/* Starts out zeroed, but for the first two. */
typedef struct rc_training {
    rc_transform_plans *own;
    bool keeps_own_files; /* so an entry with a `stats` of its own needs no train split */
    rc_spec spec;
    rc_index index;
    rc_transform_plans plans;
    rc_arena arena;
} rc_training;

/* Indexes them at the first call. The plans have the entries of `own`, in their order. */
bool rc_training_plans(rc_training *training, rc_statistics_tools tools, rc_transform_plans **plans,
                       rc_error *error);

/* Whether an earlier entry has led to the same episodes, as `valid` and `test` of one file do. */
bool rc_training_repeats(const rc_training *training, int32_t item);

void rc_training_free(rc_training *training);
