/* Reading a statistics file, which a person may have written. See docs/statistics.md. */
#pragma once

#include "daemon/statistics/pass.h"

enum { RC_STATS_VERSION = 1 };

typedef struct rc_stats_file {
    const char *path;
    json_t *root; /* the caller releases it, after a failure too */
} rc_stats_file;

/* What a spec's files have held so far. Starts out zeroed. */
typedef struct rc_stats_amount {
    size_t bytes, values;
} rc_stats_amount;

/* `name` is as the spec gives it. */
bool rc_stats_file_open(rc_spec_context context, const char *name, rc_stats_amount *amount,
                        rc_stats_file *file);

/* The spec's `stats_text`. */
bool rc_stats_file_of_argument(rc_spec_context context, rc_stats_file *file);

/* A new object with those measures that the file has for the plan, each a list of a number or
 * null for every column or channel. Fails with RC_ERROR_SPEC if it has none, or none for these
 * stages. */
bool rc_stats_file_numbers(rc_spec_context context, const rc_stats_file *file,
                           const rc_transform_plan *plan, rc_findings *findings);

/* Warns if a Normalizer would do with the file's entry what the plan does not. */
bool rc_stats_file_warn(rc_spec_context context, const rc_stats_file *file,
                        const rc_transform_plan *plan, rc_diagnostics *diagnostics);
