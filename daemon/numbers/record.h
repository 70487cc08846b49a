/* What a statistics file says of an output besides its numbers. See docs/statistics.md.
 * A function that returns JSON gives a new reference, or NULL when memory has run out. */
#ifndef RC_NUMBERS_RECORD_H
#define RC_NUMBERS_RECORD_H

#include "daemon/numbers/design.h"

#include <jansson.h>

/* The stages before the statistics. */
json_t *rc_record_stages(const rc_spec *spec, const rc_design *design);

/* Those stages, and all else that a Normalizer needs. */
json_t *rc_record_output(const rc_spec *spec, const rc_design *design);

/* The first key in a file's `stages` that contradicts `ours`, or NULL. What a file leaves out
 * contradicts nothing. */
const char *rc_record_difference(json_t *stages, json_t *ours);

/* The first stage that a Normalizer would take otherwise from a file's `entry` than from `ours`,
 * the design's rc_record_output(); or NULL. */
const char *rc_record_normalizer_difference(json_t *entry, json_t *ours, const rc_design *design);

#endif
