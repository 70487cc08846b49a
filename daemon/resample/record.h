/* The attribute that says how a file was made. It also tells a later run that the file is done. */
#pragma once

#include "daemon/resample/job.h"
#include "daemon/resample/totals.h"

#include <jansson.h>

typedef struct rc_record_source {
    const char *name; /* below the folder that all sources share */
    rc_file_version version;
} rc_record_source;

/* What a record says beyond the job's settings. */
typedef struct rc_outcome {
    rc_names skipped;                 /* the episodes that were left out */
    bool has_links;                   /* other files went into it */
    const char *earlier, *digest;     /* the source's record, or NULL; and its digest */
    const char *array, *array_digest; /* one of the source's arrays, if the digest is not NULL */
    json_t *recognised;
    rc_totals totals;
    uint64_t plan;
    struct timespec written; /* which the file gets as its time of modification */
} rc_outcome;

/* NULL without memory. */
const char *rc_record_text(const rc_job *job, rc_record_source source, const rc_outcome *outcome,
                           rc_arena *arena);

/* What an earlier run has left in a new file's place. */
typedef struct rc_earlier_output {
    bool is_ours;      /* made from the same source, with the same rate and settings */
    bool is_untouched; /* since then */
    bool may_be_done;  /* otherwise its source has links, which may lead to other data now */
    uint64_t plan;
} rc_earlier_output;

/* Returns why the file `output` is not ours, as in "was not made ...". Otherwise it sets `earlier`,
 * and returns NULL. */
const char *rc_record_read(const rc_job *job, rc_record_source source, const char *output,
                           rc_earlier_output *earlier);

/* Of a file that has been written; zeroed without a record. */
rc_totals rc_record_totals(const rc_job *job, const char *output);
