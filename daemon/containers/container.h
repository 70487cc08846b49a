/* What robocached needs of a format. A container is one of these structs and one line of table.c,
 * and nothing outside this folder knows which one it has. */
#pragma once

#include "daemon/base/identity.h"
#include "daemon/base/packer.h"
#include "daemon/containers/episodes.h"
#include "daemon/containers/store.h"
#include "daemon/files/search.h"

/* A source that is being looked into. What is learnt of it lives in `arena`. */
typedef struct rc_input {
    rc_store *store;
    const rc_file *file; /* the source itself, or a folder's manifest */
    rc_arena *arena;
} rc_input;

/* Which episodes are sought. */
typedef struct rc_episode_query {
    const rc_item_spec *item; /* NULL for a command that has no spec */
    int32_t stream_count;
    /* What layouts/ remembers between the sources of one entry, whichever their container. It
     * starts out NULL, and the caller frees it. Only a query with an item may go without it: then
     * just the locations are given, and nothing is doubted. */
    void **memory;
    rc_names sources; /* the paths of all that entry's, which may settle a doubt; or none */
} rc_episode_query;

/* Any thread may call any of these, so a container does its own locking. It opens a source when it
 * first needs it, and tells rc_access_log_add of every other file that it depends on. */
typedef struct rc_container {
    const char *title;          /* as in "found no HDF5 file" */
    const char *const *endings; /* of its files, and then NULL; or NULL */
    const char *manifest;       /* a file that makes a folder one source; or NULL */

    /* At least one, in their natural order. */
    bool (*episodes)(const rc_input *input, rc_episode_query query, rc_episode_list *list,
                     rc_error *error);
    /* All arrays of the list's episode `index`, for a list that was made without a spec. */
    bool (*arrays)(const rc_input *input, const rc_episode_list *list, size_t index,
                   rc_contents *contents, rc_error *error);
    /* The episode's rows of what `source->path` names. `field` is the rest of a PATH that goes on
     * into a table, or NULL. */
    bool (*locate)(const rc_input *input, const rc_location *location, const rc_source_spec *source,
                   rc_array *array, const char **field, rc_error *error);

    /* Writes the locator to the saved index, or reads it from any bytes: what it accepts is safe to
     * read by. All else in `array` has been packed. */
    void (*pack)(rc_packer *packer, rc_array *array);
    /* Adds what decides the array's bytes, beyond its own file, path and rows. */
    void (*identify)(const rc_array *array, rc_identity *identity);

    /* Gives the bytes that the files had when they were located, in the host's order, or fails. It
     * gets several reads at once so that neighbours can share the opening of a file. */
    bool (*read)(rc_store *store, const rc_array_request *requests, size_t count, rc_error *error);

    /* The rest may be NULL. */

    /* For RC_HOLDS_RAGGED. */
    bool (*read_packets)(rc_store *store, const rc_array *array, rc_rows rows, rc_blobs *packets,
                         rc_error *error);
    /* Starts on the bytes of these rows, and does not wait. Faults are left to the read. */
    void (*prefetch)(rc_store *store, const rc_array *array, rc_rows rows);
    /* For RC_HOLDS_TABLE. */
    bool (*fields)(const rc_input *input, const rc_array *table, rc_fields *fields,
                   rc_error *error);
    /* Overwrites what the episode itself states, beyond what it inherits. */
    bool (*describe)(const rc_input *input, const rc_location *location, rc_metadata *metadata,
                     rc_error *error);
    /* A text or number that the episode states under this name, or NULL. */
    bool (*attribute)(const rc_input *input, const rc_location *location, const char *name,
                      const char **text, rc_error *error);
    bool (*splits)(const rc_input *input, rc_split_lists *splits, rc_error *error);
    /* Whether nothing was recorded there. Such an episode gives no sample, and is no fault. */
    bool (*is_empty)(const rc_input *input, const rc_location *location);
    /* The bools that `resample` wrote beside `array`. Without any, it leaves `marks` alone. */
    bool (*locate_marks)(const rc_input *input, const rc_location *location, const rc_array *array,
                         rc_array *marks, rc_error *error);
    void (*prepare)(void);              /* first in the process, before it has threads */
    bool (*start)(rc_error *error);     /* whenever a store opens */
    void (*close)(const rc_file *file); /* lets go of a source whose turn is over */
    void (*forget)(void);               /* and of all that it keeps between calls */
    /* For a format of groups and arrays, whose episodes layouts/ can find. */
    const struct rc_tree_ops *tree;
} rc_container;

/* table.c. It ends with NULL. The first also takes a named file that no ending claims. */
extern const rc_container *const rc_containers[];

/* Goes by the path alone. */
const rc_container *rc_container_of(const rc_file *file);

/* The sources that a file, folder or glob names, in natural order; at least one. */
bool rc_files_find(const char *base_dir, const char *home, const char *pattern, rc_arena *arena,
                   rc_file_list *list, rc_error *error);

/* The files below a folder, which ends in its slash, that no container claims. */
bool rc_files_other(const char *top, rc_arena *arena, rc_names *paths, rc_error *error);

/* The episode's name. `file` is its source's path below the folder that was named. NULL without
 * memory. */
const char *rc_location_name(const rc_location *location, const char *file, rc_arena *arena);

/* Each calls the container's function, or does what its absence means. */
bool rc_input_describe(const rc_input *input, const rc_location *location, rc_metadata *metadata,
                       rc_error *error);
bool rc_input_attribute(const rc_input *input, const rc_location *location, const char *name,
                        const char **text, rc_error *error);
bool rc_input_is_empty(const rc_input *input, const rc_location *location);

/* A hash of the first 256 KiB of the array at a PATH; NULL unless that has numbers that vary.
 * Resampled files record it, so its rule never changes. */
bool rc_input_digest(const rc_input *input, const char *path, const char **digest, rc_error *error);

void rc_source_close(const rc_file *file);

bool rc_array_read(rc_store *store, const rc_array *array, rc_rows rows, void *out,
                   rc_error *error);
