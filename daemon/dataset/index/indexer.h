/* An index that is being built, and how bad episodes leave it. */
#pragma once

#include "daemon/dataset/index/index.h"
#include "daemon/dataset/streams/timing.h"
#include "daemon/files/access_log.h"

/* One entry of `data`. Its files lie among the index's `listed`, from `first` on. */
typedef struct rc_item_files {
    rc_file_list found;
    size_t first;
} rc_item_files;

typedef struct rc_indexer {
    rc_store *store;
    const rc_spec *spec;
    rc_progress *progress;
    rc_index *index;
    rc_diagnostics *diagnostics;
    rc_item_files *items; /* once a saved index is taken, only their counts and places hold */
    rc_arena scratch;
    rc_access_log accesses;
    bool has_skipped;
    int64_t empty_count; /* of episodes with no rows */
    const char *first_empty;
    rc_error empty_fault; /* its own, which counts if no episode has rows */
    rc_error unreached;   /* the warning for a folder that could not be searched; never saved */
    /* For each stream, whether a doubt has been voiced: one episode's example is enough. */
    bool warned_of_unit[RC_MAX_STREAMS], warned_of_span[RC_MAX_STREAMS];
    bool warned_of_rate, warned_of_length, warned_of_cut;
} rc_indexer;

/* An episode that has been found but not yet opened. */
typedef struct rc_found {
    int32_t item;
    const rc_file *file;
    rc_location location;
    const char *name;
    uint64_t identity; /* within its item, wherever that has been moved to */
} rc_found;

typedef struct rc_found_list {
    rc_found *episodes;
    size_t count;
} rc_found_list;

/* Turns a fault in the data into a warning, if the spec says to skip such. Of a whole file, `what`
 * has only the item. */
bool rc_indexer_skip(rc_indexer *indexer, const rc_found *what, rc_error *error);

/* After a fault in the data: whether that is only for want of rows, which is then noted. */
bool rc_indexer_passes_over(rc_indexer *indexer, const rc_file *file, const rc_location *location,
                            const rc_error *fault);

/* Fails if the index, with this many more episodes, would be too large. */
bool rc_indexer_check_size(const rc_indexer *indexer, size_t episodes, rc_error *error);

/* Counts one piece of work as done. Fails once the indexing is cancelled. */
bool rc_indexer_advance(rc_indexer *indexer, rc_error *error);

/* Keeps the episodes that pass `check`. The others are faults, or are skipped. */
typedef bool rc_episode_check(void *context, rc_episode *episode, rc_error *error);
bool rc_indexer_sift(rc_indexer *indexer, rc_episode_check *check, void *context, rc_error *error);

bool rc_indexer_check_any_left(const rc_indexer *indexer, rc_error *error);

/* Fails once the indexing is cancelled. */
bool rc_indexer_goes_on(const rc_indexer *indexer, rc_error *error);
