/* Outputs that could be served, but whose numbers would not mean what they seem to. */
#pragma once

#include "daemon/transforms/plan.h"

/* Refuses an output that its episodes do not suit. `plans` has one for each item, or is NULL if the
 * output is not staged. */
bool rc_refuse_conflicts(const rc_spec *spec, const rc_index *index, const rc_output_spec *output,
                         const rc_transform_plan *plans, rc_error *error);
