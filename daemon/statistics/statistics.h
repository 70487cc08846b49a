/* A spec's statistics: from its files, from the cache folder, or measured. Each is fetched when it
 * is first needed. One thread at a time uses them. See docs/statistics.md. */
#pragma once

#include "daemon/statistics/pass.h"
#include "daemon/transforms/plans.h"

typedef struct rc_statistics rc_statistics;

/* `plans` and what `tools` holds outlive the statistics. Without `use_files` the spec's
 * statistics files are not read, and all is measured. */
bool rc_statistics_open(rc_transform_plans *plans, rc_statistics_tools tools, bool use_files,
                        rc_statistics **statistics, rc_error *error);
void rc_statistics_close(rc_statistics *statistics);

/* Fills the scales of the plans that normalise. */
bool rc_statistics_scale(rc_statistics *statistics, rc_diagnostics *diagnostics, rc_error *error);

/* The text of a statistics file for all numeric outputs, valid until the statistics are closed. */
bool rc_statistics_text(rc_statistics *statistics, const char **text, rc_error *error);
