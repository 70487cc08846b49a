#include "daemon/resample/run.h"

#include <stdio.h>

enum { MEMORY_BYTES = 768 << 20 };

void rc_run_take_memory(rc_run *run, size_t bytes) {
    pthread_mutex_lock(&run->lock);
    while (run->memory_taken > 0 && run->memory_taken + bytes > MEMORY_BYTES)
        pthread_cond_wait(&run->memory_returned, &run->lock);
    run->memory_taken += bytes;
    pthread_mutex_unlock(&run->lock);
}

void rc_run_return_memory(rc_run *run, size_t bytes) {
    pthread_mutex_lock(&run->lock);
    run->memory_taken -= bytes;
    pthread_cond_broadcast(&run->memory_returned);
    pthread_mutex_unlock(&run->lock);
}

bool rc_run_goes_on(const rc_run *run, rc_error *error) {
    return !run->conversion->progress->cancelled || rc_fail(error, RC_INTERRUPTED, "interrupted");
}

void rc_run_explain(const rc_run *run, rc_error *error) {
    rc_doubt doubt;
    rc_short_text stream;
    char place[512] = "";
    if (!rc_doubt_take_apart(error, &doubt, &stream))
        return;
    if (!run->conversion->spec_path)
        snprintf(place, sizeof place,
                 ". That goes in a spec%s%s%s, which `resample` takes in place of the PATH, and "
                 "`robocached init PATH` writes one",
                 *stream.text ? ", under `streams: {" : "", stream.text,
                 *stream.text ? ": ...}`" : "");
    rc_error_set(error, error->status, "%s%s. To take it as it is, add --accept %s", error->message,
                 place, rc_doubt_names[doubt]);
}

bool rc_run_skips(const rc_run *run, const char *what, const rc_error *error) {
    bool skips = run->conversion->spec->skip_bad_episodes && error->status == RC_ERROR_DATA;
    if (skips && what) {
        rc_error said = *error;
        rc_run_explain(run, &said);
        run->conversion->say("warning: skipped %s: %s", what, said.message);
    }
    return skips;
}
