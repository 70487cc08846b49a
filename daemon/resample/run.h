/* What the threads of one conversion share, private to this folder. */
#ifndef RC_RESAMPLE_RUN_H
#define RC_RESAMPLE_RUN_H

#include "daemon/resample/conversion.h"
#include "daemon/resample/remarks.h"

#include <jansson.h>
#include <pthread.h>

typedef struct rc_run {
    rc_conversion *conversion;
    rc_store *store;
    struct rc_blenders *blenders;
    rc_remarks remarks;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t memory_returned;
    size_t memory_taken;
} rc_run;

/* Waits until the buffers of all threads together leave room for these. */
void rc_run_take_memory(rc_run *run, size_t bytes);
void rc_run_return_memory(rc_run *run, size_t bytes);

/* Fails once the user has interrupted, or another thread has failed. */
bool rc_run_goes_on(const rc_run *run, rc_error *error);

/* Makes a doubt's message end in the flag that accepts it. Other errors stay as they are. */
void rc_run_explain(const rc_run *run, rc_error *error);

/* Whether this is a fault in the data, and such are to be skipped. Says so, unless `what` is NULL.
 */
bool rc_run_skips(const rc_run *run, const char *what, const rc_error *error);

static inline bool rc_fail_overwriting_input(const char *path, rc_error *error) {
    return rc_fail(error, RC_ERROR_USAGE, "%s is an input, and those are never overwritten", path);
}

/* Of one episode or dataset, or summed over several episodes. */
typedef struct rc_totals {
    int64_t before, after;
    int64_t episodes, left_out;
    double hz; /* before; 0 unless they all had about that rate */
} rc_totals;

/* What an earlier run has left in a new file's place. */
typedef struct rc_earlier_output {
    bool is_ours;      /* made from the same source, with the same rate and settings */
    bool is_untouched; /* since then */
    bool may_be_done;  /* otherwise its source has links, which may lead to other data now */
    uint64_t plan;
} rc_earlier_output;

/* One file to write. */
typedef struct rc_target_file {
    int32_t item;
    const char *source, *output;
    const char *name; /* of the source, below the folder that all sources share */
    rc_file_version version;
    bool is_copied;    /* by --copy */
    bool is_done;      /* by an earlier run, or by now */
    const char *doubt; /* about its layout; or NULL */
    int32_t number;    /* in the list */
    rc_earlier_output earlier;
} rc_target_file;

typedef struct rc_target_files {
    rc_target_file *list;
    size_t count;
    const char *source_folder; /* with its slash; NULL where one file was named */
    rc_names folders;          /* that were named as such, each with its slash */
} rc_target_files;

/* targets.c: refuses, before anything is written, whatever would be overwritten. */
bool rc_targets_list(rc_run *run, rc_arena *arena, rc_target_files *targets, rc_error *error);
bool rc_refuse_link(const char *output, rc_error *error);

/* record.c */

/* What a record says beyond the run's settings. */
typedef struct rc_outcome {
    rc_names skipped;             /* the episodes that were left out */
    bool has_links;               /* other files went into it */
    const char *earlier, *digest; /* the source's record, or NULL; and its digest */
    json_t *recognised;
    rc_totals totals;
    uint64_t plan;
    struct timespec written; /* which the file gets as its time of modification */
} rc_outcome;

/* NULL without memory. */
const char *rc_record_text(const rc_run *run, const rc_target_file *target,
                           const rc_outcome *outcome, rc_arena *arena);

/* Sets the target's `earlier`. Returns why the output that is there is not ours, as in "was not
 * made ..."; or NULL. */
const char *rc_record_read(const rc_run *run, rc_target_file *target);

/* Of a file that has been written; zeroed without a record. */
rc_totals rc_record_totals(const rc_run *run, const char *output);

/* sidecars.c: the small files beside the sources that their loaders also read. */
bool rc_sidecar_copy(rc_run *run, const rc_target_file *target, rc_error *error);
bool rc_sidecars_copy(rc_run *run, const rc_target_files *targets, rc_error *error);

/* Before a finished file is redone: removes our copies of those that state its lengths. */
void rc_sidecars_withdraw(rc_run *run, const rc_target_file *target);

#endif
