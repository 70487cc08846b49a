/* Keeps a statistics pass's findings in the cache folder, under a hash of all that decides them. */
#pragma once

#include "daemon/statistics/pass.h"

/* As rc_statistics_pass_run, unless an earlier run has saved the same statistics pass. */
bool rc_statistics_cache_get(rc_statistics_tools tools, const rc_spec *spec,
                             const rc_statistics_pass *pass, rc_arena *arena, rc_findings *findings,
                             rc_error *error);

/* The numbers of a saved entry, from any bytes; NULL unless it has all, for this many columns. */
json_t *rc_statistics_cache_decode(const uint8_t *bytes, size_t size, int32_t columns);
