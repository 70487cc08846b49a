/* Checks an entry of `relative` against the columns of both its sides. */
#pragma once

#include "daemon/transforms/plan.h"

/* Lists the entry's columns in its relation, whose `to` is set, and gives their column ops a base.
 * `unordered` has a column op for each column of the plan's `from`. */
bool rc_relate_column_ops(rc_spec_context context, rc_transform_plan *plan, int32_t entry,
                          rc_column_op *unordered);

/* The refusal of a stage that needs the order of this `quat`. */
bool rc_fail_unordered(rc_spec_context context, int line, const char *stage,
                       const rc_stream_spec *stream, rc_source source);
