/* What the threads of one conversion share, private to this folder. */
#ifndef RC_RESAMPLE_RUN_H
#define RC_RESAMPLE_RUN_H

#include "daemon/resample/conversion.h"

#include <pthread.h>

typedef enum rc_remark {
    RC_REMARK_COPIED,
    RC_REMARK_TEXT,
    RC_REMARK_UNREAD,
    RC_REMARK_DANGLING,
    RC_REMARK_STALE,
    RC_REMARK_ROTATION,
    RC_REMARK_RATE,
    RC_REMARK_GAP,
    RC_REMARK_CUT,
    RC_REMARKS
} rc_remark;

enum { RC_NAMES_SAID = 8 };

/* The weightiest first. One more than is said shows that there are more. */
typedef struct rc_remarked {
    struct {
        char name[256];
        double weight;
    } names[RC_NAMES_SAID + 1];
    int count;
} rc_remarked;

typedef struct rc_run {
    rc_conversion *conversion;
    rc_store *store;
    struct rc_blenders *blenders;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t memory_returned;
    size_t memory_taken;
    rc_remarked remarks[RC_REMARKS];
} rc_run;

/* Waits until the buffers of all threads together leave room for these. */
void rc_run_take_memory(rc_run *run, size_t bytes);
void rc_run_return_memory(rc_run *run, size_t bytes);

/* Notes a name for what is said once, at the end. */
void rc_run_remark(rc_run *run, rc_remark remark, const char *name, double weight);
void rc_run_say_remarks(const rc_run *run);

/* Fails once the user has interrupted, or another thread has failed. */
bool rc_run_goes_on(const rc_run *run, rc_error *error);

/* Says so and returns true, if this is a fault in the data and the spec says to skip such. */
bool rc_run_skips(const rc_run *run, const char *what, const rc_error *error);

/* One file to write. */
typedef struct rc_target_file {
    int32_t item;
    const char *source, *output;
    const char *name; /* of the source, below the folder that all sources share */
    rc_file_version version;
    bool is_copied; /* by --copy */
    bool is_done;   /* by an earlier run, or by now */
} rc_target_file;

typedef struct rc_target_files {
    rc_target_file *list;
    size_t count;
    const char *source_folder; /* with its slash; NULL where one file was named */
    rc_names folders;          /* that were named as such, each with its slash */
} rc_target_files;

/* targets.c: refuses, before anything is written, whatever would be overwritten. */
bool rc_targets_list(rc_run *run, rc_arena *arena, rc_target_files *targets, rc_error *error);

/* record.c. `skipped` are the episodes that were left out, and `has_links` says that other
 * files went into it. NULL without memory. */
const char *rc_record_text(const rc_run *run, const rc_target_file *target, rc_names skipped,
                           bool has_links, const char *earlier, rc_arena *arena);

/* Why the existing output does not count as done, as in "was not made ..."; or NULL. */
const char *rc_record_mismatch(const rc_run *run, const rc_target_file *target);

/* sidecars.c: the small files beside the sources that their loaders also read. */
bool rc_sidecar_copy(rc_run *run, const char *source, const char *output, rc_error *error);
bool rc_sidecars_copy(rc_run *run, const rc_target_files *targets, rc_error *error);

#endif
