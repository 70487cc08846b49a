/* Streams that repeat another one row ahead, as `next_obs` does, or one row behind, as
 * `last_action` does. They end up one new step from their partner. */
#ifndef RC_RESAMPLE_PARTNERS_H
#define RC_RESAMPLE_PARTNERS_H

#include "daemon/resample/track.h"

/* Hashes of a stream's rows in all episodes, so that no pair has to be compared. Starts out zeroed.
 */
typedef struct rc_row_hashes {
    uint64_t early, late; /* without the episodes' last rows; without their first */
    bool early_varies, late_varies;
} rc_row_hashes;

/* Whether it is worth a trace in every episode. Wider rows are traced only in a few. */
bool rc_row_hashes_are_cheap(const rc_array *array);

/* `episode` tells this episode from all others. */
bool rc_row_hashes_add(rc_row_hashes *hashes, rc_store *store, const rc_output_track *track,
                       uint64_t episode, rc_error *error);
void rc_row_hashes_merge(rc_row_hashes *total, const rc_row_hashes *more);

/* 1 or -1 if the stream follows its partner at that distance, and otherwise 0. */
int rc_shift_between(const char *name, const rc_row_hashes *hashes, const char *partner,
                     const rc_row_hashes *partner_hashes);

#endif
