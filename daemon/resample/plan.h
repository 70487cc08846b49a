/* Which tracks give which rows of each dataset of the new file. */
#pragma once

#include "daemon/resample/column_rules.h"

/* A dataset's columns that are stamps, and get the ticks' times. */
typedef struct rc_stamp_column {
    const rc_output_track *track; /* one on that clock */
    bool is_nanos;
} rc_stamp_column;

/* Rows that follow each other in the result, and come from one episode. The first track gives
 * whole rows as they are stored; each further one, and then each stamp column, writes over its
 * columns.
 */
typedef struct rc_row_segment {
    int32_t first_row, rows, first_tick;
    const rc_output_track *tracks;
    int32_t track_count;
    const rc_stamp_column *stamp_columns;
    int32_t stamp_column_count;
    rc_instant origin;
} rc_row_segment;

typedef struct rc_output_dataset {
    const rc_array *array;
    rc_row_segment *segments; /* none if it is no stream */
    size_t segment_count;
    int32_t length;
    bool is_across;                 /* time is its second axis */
    bool is_mask;                   /* it says which rows of its segments are padding */
    bool is_new;                    /* the source lacks it, so its array has only a name */
    struct rc_output_dataset *mask; /* of its padding; or NULL */
} rc_output_dataset;

/* The segment that holds this row. */
const rc_row_segment *rc_output_segment(const rc_output_dataset *output, int32_t row);

typedef struct rc_output_plan {
    rc_column_rules rules;
    rc_output_dataset *outputs; /* one for each input dataset, then one for each new mask */
    size_t output_count;
} rc_output_plan;

/* For the episode at `index`, or for all those of flat arrays. Its outputs have no rows yet. */
bool rc_output_plan_begin(const rc_source_file *source, size_t index, rc_arena *arena,
                          rc_output_plan *plan, rc_error *error);

/* Appends an episode to the outputs, and sets its `lengths` in the source. */
bool rc_output_plan_add(rc_output_plan *plan, size_t index, rc_error *error);
