/* The transform plans of a spec's outputs, for each item that has an episode in an index. */
#pragma once

#include "daemon/transforms/plan.h"

typedef struct rc_transform_plans {
    const rc_spec *spec;
    const rc_index *index;
    rc_arena *arena;
    const rc_episode **examples; /* for each item its first episode, or NULL */
    rc_transform_plan **outputs; /* for each output NULL, or once built an array over the items */
    bool *has_spans;             /* for each output, whether a stream has an increment or a mean */
    bool *staged;                /* for each output, whether its batches need a program */
} rc_transform_plans;

/* Builds those of the staged outputs, and refuses stages and kinds that their streams cannot take.
 * `spec`, `index` and `arena` outlive the plans. */
bool rc_transform_plans_open(const rc_spec *spec, const rc_index *index, rc_arena *arena,
                             rc_transform_plans *plans, rc_error *error);

/* Whether an output holds numbers, and not images. */
bool rc_transform_plans_is_numeric(const rc_transform_plans *plans, int32_t output);

/* Builds those of any numeric output. An item without episodes has a zeroed plan. */
bool rc_transform_plans_need(rc_transform_plans *plans, int32_t output, rc_error *error);
