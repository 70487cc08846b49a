/* Where an episode lies in its file, and what a PATH of the spec names there. */
#ifndef RC_CONTAINERS_LAYOUTS_LOCATION_H
#define RC_CONTAINERS_LAYOUTS_LOCATION_H

#include "daemon/containers/hdf5/array.h"

/* Zeroed but for two empty texts, it is the whole file. */
typedef struct rc_location {
    const char *group;
    const char *suffix;  /* of each of its datasets' names */
    const char *name;    /* NULL where the file is the episode */
    const char *divider; /* for flat arrays: the PATH that marks the episodes; otherwise NULL */
    int32_t first_row, rows, all_rows; /* of flat arrays */
} rc_location;

#define RC_WHOLE_FILE ((rc_location){.group = "", .suffix = ""})

/* The episode's name. `file` is its file's path below the folder that was named. NULL without
 * memory. */
const char *rc_location_name(const rc_location *episode, const char *file, rc_arena *arena);

/* A dataset, a field of it, or an attribute of any object. */
typedef struct rc_address {
    const char *object;
    const char *field, *attribute; /* at most one is set */
} rc_address;

/* Fails, saying what is there instead, unless `path` names exactly one thing. */
bool rc_location_find(const rc_tree *tree, const rc_location *episode, const char *path,
                      rc_address *address, rc_error *error);

/* Whether `path` names anything, be it a group or several datasets. */
bool rc_location_holds(const rc_tree *tree, const rc_location *episode, const char *path,
                       bool *holds, rc_error *error);

/* Narrows one of the flat arrays to the episode's rows. Other locations take every row. */
bool rc_location_narrow(const rc_location *episode, rc_array *array, rc_error *error);

#endif
