/* The designs of a spec's outputs, for each item that has an episode in an index.
 *
 * This folder has two halves. design.c, with line.c and relative.c, turns an output's stages into
 * the form that the kernels run. statistics.c then fills that form's scales (scales.c), from a file
 * (stats_file.c), from the cache folder (recall.c) or by measuring (census.c, piece.c, tally.c). */
#ifndef RC_NUMBERS_DESIGNS_H
#define RC_NUMBERS_DESIGNS_H

#include "daemon/numbers/design.h"

typedef struct rc_designs {
    const rc_spec *spec;
    const rc_index *index;
    rc_arena *arena;
    const rc_episode **examples; /* for each item its first episode, or NULL */
    rc_design **outputs;         /* for each output NULL, or once built an array over the items */
    bool *has_spans;             /* for each output, whether a stream has an increment or a mean */
    bool *staged;                /* for each output, whether its batches need a form */
} rc_designs;

/* Builds those of the staged outputs, and refuses stages and kinds that their streams cannot take.
 * `spec`, `index` and `arena` outlive the designs. */
bool rc_designs_open(const rc_spec *spec, const rc_index *index, rc_arena *arena,
                     rc_designs *designs, rc_error *error);

/* Whether an output holds numbers, and not images. */
bool rc_designs_is_numeric(const rc_designs *designs, int32_t output);

/* Builds those of any numeric output. An item without episodes has a zeroed design. */
bool rc_designs_need(rc_designs *designs, int32_t output, rc_error *error);

#endif
