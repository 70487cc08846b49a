/* Streams that repeat another one row ahead, as `next_obs` does, or one row behind, as
 * `last_action` does. They end up one new step from their partner. */
#ifndef RC_RESAMPLE_PARTNERS_H
#define RC_RESAMPLE_PARTNERS_H

#include "daemon/resample/track.h"

/* Hashes of a stream's rows in all episodes, so that no pair has to be compared. Starts out zeroed.
 */
typedef struct rc_trace {
    uint64_t early, late; /* without the episodes' last rows; without their first */
    bool early_varies, late_varies;
} rc_trace;

/* Whether it is worth a trace in every episode. Wider rows are traced only in a few. */
bool rc_trace_is_cheap(const rc_array *array);

/* `episode` tells this episode from all others. */
bool rc_trace_add(rc_trace *trace, rc_store *store, const rc_output_track *course, uint64_t episode,
                  rc_error *error);
void rc_trace_merge(rc_trace *total, const rc_trace *more);

/* 1 or -1 if the stream follows its partner at that distance, and otherwise 0. */
int rc_shift_between(const char *name, const rc_trace *trace, const char *partner,
                     const rc_trace *partners_trace);

#endif
