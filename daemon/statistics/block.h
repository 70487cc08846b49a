/* A block of the values that an output's statistics describe: some rows of one of its streams, or
 * the windows of some samples, for a relative output and for a stream with an increment or a mean.
 * The kernels' own code makes them. */
#pragma once

#include "daemon/containers/store.h"
#include "daemon/transforms/plan.h"
#include "kernels/cpu/row.h"

typedef struct rc_value_block {
    const rc_transform_plan *plan;
    const rc_episode *episode;
    int32_t part;                  /* whose values; 0 in a relative output */
    int32_t first, count;          /* rows or samples */
    int32_t first_column, columns; /* of the output, which the block has values for */
    int64_t depth;                 /* the values of a column for each row or sample */
    double *values;                /* [columns][count][depth] */
} rc_value_block;

/* Whether some of its blocks are windows, so that time decides its statistics. */
bool rc_transform_plan_measures_windows(const rc_transform_plan *plan);

/* The blocks that an episode is made of at first: one for each stream, or one if it is relative. */
int32_t rc_value_block_count(const rc_transform_plan *plan);
rc_value_block rc_value_block_whole(const rc_transform_plan *plan, const rc_episode *episode,
                                    int32_t part);

/* Writes its `values`. */
bool rc_value_block_fill(rc_store *store, rc_row_writer *write_row, const rc_value_block *block,
                         rc_error *error);

/* Names the file, and the row or window, behind value `index` of a column. NULL without memory. */
const char *rc_value_block_locate(const rc_value_block *block, int64_t index, rc_arena *arena);
