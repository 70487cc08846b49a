/* The type of an output that the gather makes. */
#pragma once

#include "daemon/containers/store.h"
#include "daemon/transforms/plans.h"

/* Refuses a type that cannot hold the output, which it judges by a few rows, and warns of integers
 * that may lose digits. */
bool rc_output_dtype(const rc_transform_plans *plans, const rc_output_spec *output, rc_store *store,
                     rc_diagnostics *diagnostics, rc_dtype *dtype, rc_error *error);
