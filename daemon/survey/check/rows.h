/* Reads every row of some streams on all threads, and lists what cannot be read. The list is the
 * same at any thread count. */
#pragma once

#include "daemon/dataset/index/index.h"
#include "daemon/survey/catalog/warnings.h"

/* Whether an episode's frames show nothing, as when a camera was off, covered or stuck. */
typedef struct rc_blank_frames {
    int32_t count;
    bool is_lit;     /* some frame is not black */
    bool has_detail; /* some frame has two pixels that differ */
    bool changes;
    uint64_t hash; /* of the first frame */
} rc_blank_frames;

/* What has been read of one stream, over its episodes. Starts out zeroed. */
typedef struct rc_stream_totals {
    int64_t rows;
    uint64_t bytes; /* as a cache holds them */
    rc_finding nans, infinities;
    rc_blank_frames frames; /* of the episode at hand */
} rc_stream_totals;

/* Set the first four, and zero the rest. */
typedef struct rc_row_check {
    rc_builder *builder;
    rc_store *store;
    rc_pool *pool;
    rc_progress *progress; /* `done` counts rows; or NULL */
    rc_names faults;
    rc_names warnings; /* of episodes whose frames show nothing */
    struct rc_row_check_task *tasks;
    int32_t task_count;
} rc_row_check;

/* All three stay until the check has been flushed. Without the name of an `episode`, frames are not
 * judged. Only a want of resources fails. */
bool rc_row_check_add(rc_row_check *check, const rc_stream *stream, const char *episode,
                      rc_stream_totals *total, rc_error *error);
bool rc_row_check_flush(rc_row_check *check, rc_error *error);

/* Unless it is among those from `since` on. */
void rc_row_check_note(rc_row_check *check, size_t since, const char *fault);
