/* Whether a statistics file's entry is of a plan. Only what a spec declares can contradict it, so
 * a default that has changed since the file was written does not. */
#pragma once

#include "daemon/transforms/plan.h"

#include <jansson.h>

/* The first key in a file's `stages` that contradicts `ours`, the plan's rc_record_stages(); or
 * NULL. What a file leaves out contradicts nothing. */
const char *rc_record_difference(const rc_spec *spec, const rc_transform_plan *plan, json_t *stages,
                                 json_t *ours);

/* The first stage that a Normalizer would take otherwise from a file's `entry` than from `ours`,
 * the plan's rc_record_output(); or NULL. */
const char *rc_record_normalizer_difference(const rc_spec *spec, const rc_transform_plan *plan,
                                            json_t *entry, json_t *ours);
