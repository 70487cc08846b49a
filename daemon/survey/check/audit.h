/* Reads every row of some streams on all threads, and lists what cannot be read. The list is the
 * same at any thread count. */
#ifndef RC_SURVEY_AUDIT_H
#define RC_SURVEY_AUDIT_H

#include "daemon/dataset/index/index.h"
#include "daemon/survey/catalog/symptoms.h"
#include "daemon/survey/check/blank.h"

/* What has been read of one stream, over its episodes. Starts out zeroed. */
typedef struct rc_stream_audit {
    int64_t rows;
    uint64_t bytes; /* as a cache holds them */
    rc_sighting nans, infinities;
    rc_blank_frames frames; /* of the episode at hand */
} rc_stream_audit;

/* Set the first four, and zero the rest. */
typedef struct rc_audit {
    rc_builder *builder;
    rc_store *store;
    rc_pool *pool;
    rc_progress *progress; /* `done` counts rows; or NULL */
    rc_names faults;
    rc_names warnings; /* of episodes whose frames show nothing */
    struct rc_audit_task *tasks;
    int32_t task_count;
} rc_audit;

/* All three stay until the audit has been flushed. Without the name of an `episode`, frames are not
 * judged. Only a want of resources fails. */
bool rc_audit_add(rc_audit *audit, const rc_stream *stream, const char *episode,
                  rc_stream_audit *total, rc_error *error);
bool rc_audit_flush(rc_audit *audit, rc_error *error);

/* Unless it is among those from `since` on. */
void rc_audit_note(rc_audit *audit, size_t since, const char *fault);

#endif
