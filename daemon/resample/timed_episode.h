/* Opens one episode's streams, and gives them the new clock. */
#pragma once

#include "daemon/dataset/streams/timing.h"
#include "daemon/resample/column_rules.h"

typedef struct rc_timed_episode {
    rc_column_rules *rules;
    rc_timing timing;
    rc_output_track *tracks; /* one for each template */
    rc_error cut;            /* says what a short stream cuts away, unless its status is RC_OK */
} rc_timed_episode;

bool rc_timed_episode_open(rc_column_rules *rules, const rc_location *location, rc_arena *arena,
                           rc_timed_episode *episode, rc_error *error);
