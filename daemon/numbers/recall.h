/* Keeps a census's findings in the cache folder, under a hash of all that decides them. */
#ifndef RC_NUMBERS_RECALL_H
#define RC_NUMBERS_RECALL_H

#include "daemon/numbers/census.h"

/* As rc_census_take, unless an earlier run has saved the same census. */
bool rc_recall_or_measure(rc_census_tools tools, const rc_spec *spec, const rc_census *census,
                          rc_arena *arena, rc_findings *findings, rc_error *error);

/* The numbers of a saved entry, from any bytes; NULL unless it has all, for this many columns. */
json_t *rc_recall_decode(const uint8_t *bytes, size_t size, int32_t columns);

#endif
