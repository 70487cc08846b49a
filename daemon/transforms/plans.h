/* The designs of a spec's outputs, for each item that has an episode in an index.
 *
 * This folder has two halves. design.c, with line.c and relative.c, turns an output's stages into
 * the form that the kernels run. statistics.c then fills that form's scales (scales.c), from a file
 * (stats_file.c), from the cache folder (recall.c) or by measuring (census.c, piece.c, tally.c). */
#ifndef RC_TRANSFORMS_PLANS_H
#define RC_TRANSFORMS_PLANS_H

#include "daemon/transforms/plan.h"

typedef struct rc_transform_plans {
    const rc_spec *spec;
    const rc_index *index;
    rc_arena *arena;
    const rc_episode **examples; /* for each item its first episode, or NULL */
    rc_transform_plan **outputs; /* for each output NULL, or once built an array over the items */
    bool *has_spans;             /* for each output, whether a stream has an increment or a mean */
    bool *staged;                /* for each output, whether its batches need a form */
} rc_transform_plans;

/* Builds those of the staged outputs, and refuses stages and kinds that their streams cannot take.
 * `spec`, `index` and `arena` outlive the designs. */
bool rc_transform_plans_open(const rc_spec *spec, const rc_index *index, rc_arena *arena,
                             rc_transform_plans *designs, rc_error *error);

/* Whether an output holds numbers, and not images. */
bool rc_transform_plans_is_numeric(const rc_transform_plans *designs, int32_t output);

/* Builds those of any numeric output. An item without episodes has a zeroed design. */
bool rc_transform_plans_need(rc_transform_plans *designs, int32_t output, rc_error *error);

#endif
