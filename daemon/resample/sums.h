/* Increments and means, whose results come from all the rows of a tick. */
#pragma once

#include "daemon/resample/job.h"
#include "daemon/resample/track.h"

/* Writes `count` rows of the track's type, from `first_tick` on. */
bool rc_sums_take(rc_job *job, const rc_output_track *track, int32_t first_tick, int32_t count,
                  char *out, rc_error *error);
