/* Single samples from a real feed, as a loader's `get` would have them. */
#pragma once

#include "daemon/engine/feed.h"
#include "kernels/pick.h"

/* Starts out zeroed, and may be closed in that state. */
typedef struct rc_sample_run {
    rc_feed *feed;
    rc_meter meter;
    const rc_wire_opened *description;
    char *sample; /* the last that was taken */
} rc_sample_run;

bool rc_sample_run_open(rc_sample_run *run, rc_engine *engine, rc_wire_open request,
                        rc_progress *progress, rc_error *error);
void rc_sample_run_close(rc_sample_run *run);

/* `index` is of the same spec and files. */
bool rc_sample_run_take(rc_sample_run *run, const rc_index *index, int32_t episode, int32_t anchor,
                        rc_error *error);

/* NULL if there is none of that name, or no name. */
const rc_wire_tensor *rc_sample_run_tensor(const rc_sample_run *run, const char *name);

static inline rc_target rc_step_target(const rc_episode *episode, const rc_output_spec *output,
                                       int32_t anchor, int32_t step) {
    return rc_target_of(&episode->anchors.clock, anchor, output->steps[step], output->hz);
}

/* As a spec writes it, or "constant". */
const char *rc_stream_interp_name(const rc_stream *stream);
