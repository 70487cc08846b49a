/* What a statistics file says of an output besides its numbers. See docs/statistics.md.
 * A function that returns JSON gives a new reference, or NULL when memory has run out. */
#pragma once

#include "daemon/transforms/plan.h"

#include <jansson.h>

/* The stages before the statistics. */
json_t *rc_record_stages(const rc_spec *spec, const rc_transform_plan *plan);

/* Those stages, and all else that a Normalizer needs. */
json_t *rc_record_output(const rc_spec *spec, const rc_transform_plan *plan);
