/* What the values of one entry of `data` say about its streams, over all its files. Each share of
 * the episodes has a result of its own. They are merged in order, and then decided. */
#pragma once

#include "daemon/resample/counters.h"

/* Finds streams that repeat a partner one row ahead, as `next_obs` does, or one row behind, as
 * `last_action` does, without comparing each pair. Starts out zeroed. */
typedef struct rc_row_hashes {
    uint64_t early, late; /* without the episodes' last rows; without their first */
    bool early_varies, late_varies;
} rc_row_hashes;

/* Whether it is worth hashing in every episode. Wider rows are hashed only in a few. */
bool rc_row_hashes_are_cheap(const rc_array *array);

/* Of its rows as `dtype`. `episode` tells this episode from all others. */
bool rc_row_hashes_add(rc_row_hashes *hashes, rc_store *store, const rc_output_track *track,
                       rc_dtype dtype, uint64_t episode, rc_error *error);

/* Of one track of a dataset, in the episodes where its rows have this shape. */
typedef struct rc_track_scan {
    int32_t number; /* among the dataset's tracks */
    rc_row_type row;
    rc_kinds_spec declared;
    rc_sampling sampling;
    rc_evidence *evidence; /* until it is judged; NULL without any */
    bool has_unread;       /* episodes, whose own targets are all on rows */
    bool is_flag;          /* in some episode */
    rc_traits traits;
    rc_counter counter;
} rc_track_scan;

typedef struct rc_dataset_scan {
    const char *name; /* the dataset's PATH */
    rc_track_scan *tracks;
    size_t track_count;
    bool has_padding; /* in some episode, so every episode gets a mask */
    rc_dtype dtype;
    rc_row_hashes hashes[RC_DTYPE_COUNT]; /* a pair is compared in the narrower of its types */
    const char *partner;                  /* whose rows it repeats; or NULL */
    int shift;                            /* its row i belongs at the time of row i + shift */
} rc_dataset_scan;

/* Starts out zeroed. */
typedef struct rc_scan_result {
    rc_dataset_scan *list;
    size_t count;
    rc_arena arena;
} rc_scan_result;

void rc_scan_result_free(rc_scan_result *scanned);

/* NULL where there is none, or the first argument is NULL. */
const rc_dataset_scan *rc_scan_result_find(const rc_scan_result *scanned, const char *name);
const rc_track_scan *rc_dataset_scan_track(const rc_dataset_scan *scan, int32_t number,
                                           const rc_row_type *row);

/* The same, but they add what is not there, which may move its siblings. NULL without memory. */
rc_dataset_scan *rc_scan_result_add(rc_scan_result *scanned, const char *name);
rc_track_scan *rc_scan_result_add_track(rc_scan_result *scanned, rc_dataset_scan *scan,
                                        int32_t number, const rc_row_type *row);

/* Adds those of later episodes. */
bool rc_scan_result_merge(rc_scan_result *total, const rc_scan_result *more, rc_error *error);

/* Whether evidence is wanted from episodes that were passed over. */
bool rc_scan_result_lacks_evidence(const rc_scan_result *scanned);

bool rc_scan_result_decide(rc_scan_result *scanned, rc_error *error);
