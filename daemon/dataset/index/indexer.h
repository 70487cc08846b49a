/* The stages of building an index, private to this module. */
#ifndef RC_DATASET_INDEXER_H
#define RC_DATASET_INDEXER_H

#include "daemon/containers/layouts/metadata.h"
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
    rc_item_files *items;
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
    rc_location place;
    const char *name;
    uint64_t identity; /* within its item, wherever that has been moved to */
    rc_inheritance above;
} rc_found;

typedef struct rc_found_list {
    rc_found *episodes;
    size_t count;
} rc_found_list;

/* Turns a fault in the data into a warning, if the spec says to skip such. Of a whole file, `what`
 * has only the item. */
bool rc_indexer_skip(rc_indexer *indexer, const rc_found *what, rc_error *error);

/* After a fault in the data: whether that is only for want of rows, which is then noted. */
bool rc_indexer_passes_over(rc_indexer *indexer, const rc_file *file, const rc_location *place,
                            const rc_error *fault);

/* Fails if the index, with this many more episodes, would be too large. */
bool rc_indexer_check_size(const rc_indexer *indexer, size_t episodes, rc_error *error);

/* Counts one piece of work as done. Fails once the indexing is cancelled. */
bool rc_indexer_advance(rc_indexer *indexer, rc_error *error);

/* Adds these episodes to the index, or skips them. */
bool rc_indexer_open(rc_indexer *indexer, rc_found_list found, rc_error *error);

/* Keeps the episodes that pass `check`. The others are faults, or are skipped. */
typedef bool rc_episode_check(void *context, rc_episode *episode, rc_error *error);
bool rc_indexer_sift(rc_indexer *indexer, rc_episode_check *check, void *context, rc_error *error);

/* Each gives the index its episodes and their warnings, once its files are listed. */
bool rc_index_read_files(rc_indexer *indexer, rc_error *error);
bool rc_index_reuse_or_read(rc_indexer *indexer, rc_error *error); /* reuse.c */

/* key.c */
rc_identity rc_index_key(const rc_spec *spec);

/* files.c */

/* As rc_file_read_version, for all at once. */
void rc_files_read_versions(const rc_store *store, rc_files files);

/* Sets `items` and the index's `listed`. */
bool rc_list_files(rc_indexer *indexer, rc_error *error);
bool rc_warn_of_repeated_file(rc_index *index, const rc_item_files *item, rc_error *error);

/* listing.c: opens the episodes that `data`, `split`, `select` and `holdout` choose. */
bool rc_list_episodes(rc_indexer *indexer, rc_error *error);

/* duplicates.c */
bool rc_refuse_duplicates(rc_indexer *indexer, const rc_found_list *list, rc_error *error);

/* holdout.c */
bool rc_apply_holdout(rc_indexer *indexer, rc_found_list *list, rc_error *error);

/* shapes.c: an episode whose rows have another shape than most is a fault. */
bool rc_keep_usual_shape(rc_indexer *indexer, int32_t stream, rc_error *error);

/* outliers.c */
bool rc_warn_of_outliers(rc_index *index, rc_error *error);

/* rates.c */
bool rc_warn_of_rates(const rc_spec *spec, rc_index *index, rc_error *error);

/* episode.c */
bool rc_open_episode(rc_indexer *indexer, const rc_found *found, rc_episode *episode,
                     rc_error *error);

/* idle_settings.c */
bool rc_check_idle_settings(const rc_spec *spec, rc_index *index, rc_error *error);

/* anchors.c */
bool rc_place_anchors(rc_indexer *indexer, const rc_timing *timing, rc_episode *episode,
                      rc_error *error);

#endif
