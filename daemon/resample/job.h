/* One run of `resample`: its options, what its threads share, and the summary at its end. */
#pragma once

#include "daemon/dataset/index/index.h"
#include "daemon/engine/engine.h"

#include <pthread.h>

/* What a job says once, at its end: for each topic, the first few names. */
typedef enum rc_summary_topic {
    RC_SUMMARY_COPIED,
    RC_SUMMARY_TEXT,
    RC_SUMMARY_UNREAD,
    RC_SUMMARY_DANGLING,
    RC_SUMMARY_STALE,
    RC_SUMMARY_RATE,
    RC_SUMMARY_PADDING,
    RC_SUMMARY_EMPTY_EPISODE,
    RC_SUMMARY_EMPTY_FILE,
    RC_SUMMARY_COUNT
} rc_summary_topic;

/* Sentences about one stream each, all of which are said. */
typedef enum rc_summary_line_kind {
    RC_LINE_RECOGNISED,
    RC_LINE_ADVICE,
    RC_LINE_COUNT
} rc_summary_line_kind;

enum { RC_NAMES_SAID = 8 };

/* The heaviest first. One more than is said shows that there are more. */
typedef struct rc_summary_names {
    struct {
        char name[256];
        double weight;
    } names[RC_NAMES_SAID + 1];
    int count;
} rc_summary_names;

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
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t memory_returned;
    size_t memory_taken;
    rc_summary_names lists[RC_SUMMARY_COUNT];
    rc_names lines[RC_LINE_COUNT];
    char cut[1024]; /* the first, in natural order, of what is said of short streams */
    bool has_more_cuts;
    rc_arena arena;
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

/* Any thread may add to the summary. The last is false without memory. */
void rc_job_note(rc_job *job, rc_summary_topic topic, const char *name, double weight);
void rc_job_note_cut(rc_job *job, const char *message);
bool rc_job_note_line(rc_job *job, rc_summary_line_kind kind, const char *line);

void rc_job_print_summary(const rc_job *job);
