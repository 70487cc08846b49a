/* A design: an output's stages, worked out against one item's streams, and the form that runs them.
 */
#ifndef RC_TRANSFORMS_PLAN_H
#define RC_TRANSFORMS_PLAN_H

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
    rc_program form;
    /* Both NULL without `normalize`. For each of the form's columns its entry or NULL, and the
     * form's scale, which gives NaN until the statistics have filled it. */
    const rc_normalize_spec **normalize;
    rc_scale *scales;
    int32_t lines;
    /* Of the output: as its lines have it, and as its tensor does, where a declared matrix keeps
     * its two axes. Their dtypes are not set. */
    rc_row_type row, tensor_row;
} rc_transform_plan;

bool rc_transform_plan_build(rc_spec_context context, const rc_output_spec *output,
                             const rc_episode *example, rc_transform_plan *design);

/* The form that interpolates one stream by its kinds, and does nothing else. Its output is staged,
 * with `run` equal to the form's columns. `stream` may have recognised kinds too. */
bool rc_kinds_program(rc_spec_context context, const rc_stream_spec *stream, const rc_row_type *row,
                      rc_program *form);

#endif
