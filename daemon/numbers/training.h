/* The episodes that a spec's statistics are measured on: its own, or for validation those of the
 * matching train part or split. */
#ifndef RC_NUMBERS_TRAINING_H
#define RC_NUMBERS_TRAINING_H

#include "daemon/numbers/census.h"
#include "daemon/numbers/designs.h"

/* Starts out zeroed, but for the first two. */
typedef struct rc_training {
    rc_designs *own;
    bool keeps_own_files; /* so an entry with a `stats` of its own needs no train split */
    rc_spec spec;
    rc_index index;
    rc_designs designs;
    rc_arena arena;
} rc_training;

/* Indexes them at the first call. The designs have the entries of `own`, in their order. */
bool rc_training_designs(rc_training *training, rc_census_tools tools, rc_designs **designs,
                         rc_error *error);

/* Whether an earlier entry has led to the same episodes, as `valid` and `test` of one file do. */
bool rc_training_repeats(const rc_training *training, int32_t item);

void rc_training_free(rc_training *training);

#endif
