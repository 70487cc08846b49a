#include "daemon/resample/run.h"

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

bool rc_run_skips(const rc_run *run, const char *what, const rc_error *error) {
    bool skips = run->conversion->spec->skip_bad_episodes && error->status == RC_ERROR_DATA;
    if (skips)
        run->conversion->say("warning: skipped %s: %s", what, error->message);
    return skips;
}
