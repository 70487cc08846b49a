/* The stages of building an index, private to this folder. */
#ifndef RC_DATASET_INDEXER_H
#define RC_DATASET_INDEXER_H

#include "daemon/dataset/index.h"
#include "daemon/dataset/stated.h"
#include "daemon/dataset/timing.h"

typedef struct rc_indexer {
    rc_store *store;
    const rc_spec *spec;
    rc_progress *progress;
    rc_index *index;
    /* For each stream, whether a doubt has been voiced: one episode's example is enough. */
    bool warned_of_unit[RC_MAX_STREAMS], warned_of_span[RC_MAX_STREAMS];
    bool warned_of_rate, warned_of_length;
} rc_indexer;

/* An episode that has been found but not yet opened. */
typedef struct rc_found {
    int32_t item;
    const rc_file *file;
    rc_place place;
    const char *name;
    uint64_t identity; /* within its item, wherever that has been moved to */
    rc_stated stated;  /* by the root and the group above it */
} rc_found;

typedef struct rc_found_list {
    rc_found *episodes;
    size_t count;
} rc_found_list;

/* Turns a fault in the data into a warning, if the spec says to skip such. Of a whole file, `what`
 * has only the item. */
bool rc_indexer_skip(rc_indexer *indexer, const rc_found *what, rc_error *error);

/* Counts one piece of work as done. Fails once the indexing is cancelled. */
bool rc_indexer_advance(rc_indexer *indexer, rc_error *error);

/* listing.c: the episodes that `data`, `split`, `select` and `holdout` choose. */
bool rc_list_episodes(rc_indexer *indexer, rc_found_list *list, rc_error *error);

/* episode.c */
bool rc_open_episode(rc_indexer *indexer, const rc_found *found, rc_episode *episode,
                     rc_error *error);

/* anchors.c */
bool rc_place_anchors(rc_indexer *indexer, const rc_timing *timing, rc_episode *episode,
                      rc_error *error);

#endif
