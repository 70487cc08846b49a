/* Turns an output's statistics into the scales that its kernel applies. */
#pragma once

#include "daemon/statistics/pass.h"

/* Fills the plan's scales. `file` is where the numbers came from, or NULL if they were measured.
 * Columns that cannot be scaled are named in a warning to `diagnostics`, unless that is NULL. */
bool rc_scales_fill(const rc_transform_plan *plan, rc_findings findings, const char *file,
                    rc_diagnostics *diagnostics, rc_error *error);
