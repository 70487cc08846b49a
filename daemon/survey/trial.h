/* Single samples from a real feed, as a loader's `get` would have them. */
#ifndef RC_SURVEY_TRIAL_H
#define RC_SURVEY_TRIAL_H

#include "daemon/engine/feed.h"
#include "kernels/pick.h"

/* Starts out zeroed, and may be closed in that state. */
typedef struct rc_trial {
    rc_feed *feed;
    rc_meter meter;
    const rc_wire_opened *description;
    char *sample; /* the last that was taken */
} rc_trial;

bool rc_trial_open(rc_trial *trial, rc_engine *engine, rc_wire_open request, rc_progress *progress,
                   rc_error *error);
void rc_trial_close(rc_trial *trial);

/* `index` is of the same spec and files. */
bool rc_trial_take(rc_trial *trial, const rc_index *index, int32_t episode, int32_t anchor,
                   rc_error *error);

/* NULL if there is none of that name, or no name. */
const rc_wire_tensor *rc_trial_tensor(const rc_trial *trial, const char *name);

static inline rc_target rc_step_target(const rc_episode *episode, const rc_output_spec *output,
                                       int32_t anchor, int32_t step) {
    return rc_target_of(&episode->anchors.clock, anchor, output->steps[step], output->hz);
}

/* As a spec writes it, or "constant". */
const char *rc_stream_interp_name(const rc_stream *stream);

#endif
