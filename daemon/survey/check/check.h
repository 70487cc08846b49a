/* All that a loader would meet with a spec, found ahead of it. */
#pragma once

#include "daemon/survey/check/rows.h"
#include "daemon/survey/sample_run.h"

/* Set the first two and zero the rest. Then take the steps in order, until one fails. A fault in
 * the data fails none: it joins `rows.faults`. */
typedef struct rc_check {
    rc_engine *engine;
    const rc_wire_open *request;
    rc_progress progress; /* each step starts it anew */
    rc_builder builder;
    rc_spec spec;
    rc_index index; /* of the sound episodes, which may be none */
    rc_diagnostics diagnostics;
    rc_row_check rows;
    rc_stream_totals *streams; /* one for each stream in use */
    rc_names skipped;          /* faults that `bad_episodes: skip` passes over */
    rc_sample_run run;         /* without a feed if faults have prevented one */
    rc_index_listener listener;
    rc_error listener_error; /* of the listener, which cannot fail */
} rc_check;

bool rc_check_index(rc_check *check, rc_error *error);
bool rc_check_rows(rc_check *check, rc_error *error);
bool rc_check_feed(rc_check *check, rc_error *error);
void rc_check_free(rc_check *check);
