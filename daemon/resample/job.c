#include "daemon/resample/job.h"

#include "daemon/base/text.h"

#include <stdio.h>
#include <string.h>

enum { MEMORY_BYTES = 768 << 20 };

void rc_job_take_memory(rc_job *job, size_t bytes) {
    pthread_mutex_lock(&job->lock);
    while (job->memory_taken > 0 && job->memory_taken + bytes > MEMORY_BYTES)
        pthread_cond_wait(&job->memory_returned, &job->lock);
    job->memory_taken += bytes;
    pthread_mutex_unlock(&job->lock);
}

void rc_job_return_memory(rc_job *job, size_t bytes) {
    pthread_mutex_lock(&job->lock);
    job->memory_taken -= bytes;
    pthread_cond_broadcast(&job->memory_returned);
    pthread_mutex_unlock(&job->lock);
}

bool rc_job_goes_on(const rc_job *job, rc_error *error) {
    return !job->progress->cancelled || rc_fail(error, RC_INTERRUPTED, "interrupted");
}

void rc_job_explain(const rc_job *job, rc_error *error) {
    rc_doubt doubt;
    rc_short_text stream;
    char advice[512] = "";
    if (!rc_doubt_take_apart(error, &doubt, &stream))
        return;
    if (!job->spec_path)
        snprintf(advice, sizeof advice,
                 ". That goes in a spec%s%s%s, which `resample` takes in place of the PATH, and "
                 "`robocached init PATH` writes one",
                 *stream.text ? ", under `streams: {" : "", stream.text,
                 *stream.text ? ": ...}`" : "");
    rc_error_set(error, error->status, "%s%s. To take it as it is, add --accept %s", error->message,
                 advice, rc_doubt_names[doubt]);
}

bool rc_job_skips(const rc_job *job, const char *what, const rc_error *error) {
    bool skips = job->spec->skip_bad_episodes && error->status == RC_ERROR_DATA;
    if (skips && what) {
        rc_error said = *error;
        rc_job_explain(job, &said);
        job->say("warning: skipped %s: %s", what, said.message);
    }
    return skips;
}

bool rc_job_copies(const rc_job *job, const char *name) {
    for (size_t i = 0; i < job->copies.count; i++) {
        const char *pattern = job->copies.names[i];
        if (rc_star_match(pattern + strspn(pattern, "/"), name))
            return true;
    }
    return false;
}
