/* One source file: its layout, its episodes, and their datasets. */
#pragma once

#include "daemon/containers/layouts/layout.h"
#include "daemon/resample/dataset_list.h"
#include "daemon/resample/file_pairs.h"
#include "daemon/resample/scan_result.h"

typedef struct rc_source_file {
    rc_job *job;
    const rc_item_spec *item;
    rc_tree tree;
    rc_layout_spec layout;
    rc_locations locations;
    const rc_length_survey *survey;
    rc_inheritance above;          /* of its first episode; each group works on a copy */
    rc_contents *contents;         /* for each episode, where they come from one listing; or NULL */
    rc_lengths *lengths;           /* for each episode; zeroed where it is left out */
    rc_file_version overwritten;   /* what --force will replace; otherwise zeroed */
    atomic_bool has_links;         /* to other files, whose data it takes */
    int32_t number;                /* among the files to write */
    const rc_scan_result *scanned; /* NULL during the scan */
    json_t *recognised; /* the same; an object for each stream, guarded by the job's lock */
} rc_source_file;

/* Finds the file's episodes. `survey` is that of the item's files of one episode. */
bool rc_source_open(rc_job *job, const rc_file_pair *pair, const rc_length_survey *survey,
                    rc_arena *arena, rc_source_file *source, rc_error *error);

/* Completes the `doubt` of its locations, or drops it if that is accepted. */
bool rc_source_seek_doubt(rc_source_file *source, rc_layout_memory *memory, rc_error *error);

/* What the episode at `index` states and holds. */
bool rc_source_read_episode(const rc_source_file *source, size_t index, rc_arena *arena,
                            rc_metadata *metadata, rc_dataset_list *datasets, rc_error *error);

/* Once its episodes are planned: a hash of all that was decided about them. */
uint64_t rc_source_plan_hash(const rc_source_file *source);

/* Of a few of its episodes, spread over it. */
bool rc_source_survey(const rc_source_file *source, rc_length_survey *survey, rc_arena *arena,
                      rc_error *error);

/* Notes a dataset that goes into the new file. Fails if that is about to replace its holder. */
bool rc_source_note_input(rc_source_file *source, const rc_array *array, rc_error *error);

/* Of the episodes below `group`, as far as they have been planned. */
rc_totals rc_source_totals(const rc_source_file *source, const char *group);
