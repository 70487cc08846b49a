/* One run of `resample`: its options, and what its threads share. */
#ifndef RC_RESAMPLE_JOB_H
#define RC_RESAMPLE_JOB_H

#include "daemon/dataset/index/index.h"
#include "daemon/engine/engine.h"
#include "daemon/resample/summary.h"

#include <pthread.h>

typedef struct rc_job {
    /* The caller sets these, and zeroes the rest. */
    rc_engine *engine;
    const rc_spec *spec;
    const char *spec_path; /* or NULL */
    const char *settings;  /* the spec's text or the flags, for the record */
    double hz;
    const char *output;
    rc_names copies; /* patterns of the PATHs and files that are no streams */
    bool force;
    rc_progress *progress; /* counts the sources' bytes */
    void (*say)(const char *format, ...) __attribute__((format(printf, 1, 2)));

    /* The results, after a failure too. */
    atomic_ullong files, earlier_files, episodes, rows_before, rows_after;

    rc_store *store;
    struct rc_interpolator *interpolator;
    rc_summary summary;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t memory_returned;
    size_t memory_taken;
} rc_job;

/* Whether --copy names this PATH, or this file. */
bool rc_job_copies(const rc_job *job, const char *name);

/* Waits until the buffers of all threads together leave room for these. */
void rc_job_take_memory(rc_job *job, size_t bytes);
void rc_job_return_memory(rc_job *job, size_t bytes);

/* Fails once the user has interrupted, or another thread has failed. */
bool rc_job_goes_on(const rc_job *job, rc_error *error);

/* Makes a doubt's message end in the flag that accepts it. Other errors stay as they are. */
void rc_job_explain(const rc_job *job, rc_error *error);

/* Whether this is a fault in the data, and such are to be skipped. Says so, unless `what` is NULL.
 */
bool rc_job_skips(const rc_job *job, const char *what, const rc_error *error);

#endif
