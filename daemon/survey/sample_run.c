#include "daemon/survey/sample_run.h"

#include <stdlib.h>
#include <string.h>

bool rc_sample_run_open(rc_sample_run *run, rc_engine *engine, rc_wire_open request,
                        rc_progress *progress, rc_error *error) {
    request.slots = 1;
    if (!rc_feed_open(engine, &request, "sample run", progress, &run->meter, &run->feed, error))
        return false;
    run->description = rc_feed_description(run->feed);
    return true;
}

void rc_sample_run_close(rc_sample_run *run) {
    rc_feed_close(run->feed);
    free(run->sample);
    *run = (rc_sample_run){0};
}

bool rc_sample_run_take(rc_sample_run *run, const rc_index *index, int32_t episode, int32_t anchor,
                        rc_error *error) {
    if (index->fingerprint != run->description->fingerprint)
        return rc_fail(error, RC_ERROR_DATA, "the files have changed meanwhile; try again");
    rc_wire_anchor wanted = {(uint64_t)episode,
                             (uint64_t)rc_episode_frame(&index->episodes[episode], anchor)};
    rc_fill fill = {.count = 1, .anchors = &wanted};
    bool ok = rc_feed_fill(run->feed, &fill, error);
    free(run->sample);
    run->sample = fill.payload;
    return ok;
}

const rc_wire_tensor *rc_sample_run_tensor(const rc_sample_run *run, const char *name) {
    for (uint32_t i = 0; name && i < run->description->tensor_count; i++)
        if (strcmp(run->description->tensors[i].name, name) == 0)
            return &run->description->tensors[i];
    return NULL;
}

const char *rc_stream_interp_name(const rc_stream *stream) {
    return stream->is_constant ? "constant" : rc_interp_names[stream->interp];
}
