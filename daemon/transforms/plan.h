/* A transform plan: an output's stages for one item, and the program that runs them. */
#pragma once

#include "daemon/transforms/joined_row.h"

/* One entry of `relative`. */
typedef struct rc_relation {
    rc_joined_row to;
    const int32_t *columns;
    int32_t column_count;
} rc_relation;

typedef struct rc_transform_plan {
    const rc_output_spec *output;
    const rc_episode *example; /* any episode of the item; all have its shapes */
    const char *title;         /* the output, and in a mixture the item, for messages */
    rc_joined_row from;
    rc_relation *relations;
    rc_program program;
    /* Both NULL without `normalize`. For each of the program's columns its entry or NULL, and the
     * program's scale, which gives NaN until the statistics have filled it. */
    const rc_normalize_spec **normalize;
    rc_scale *scales;
    int32_t lines;
    /* Of the output: as its lines have it, and as its tensor does, where a declared matrix keeps
     * its two axes. Their dtypes are not set. */
    rc_row_type row, tensor_row;
} rc_transform_plan;
