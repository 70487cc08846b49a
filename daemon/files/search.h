/* Finds the files that a path, a folder or a glob names. */
#pragma once

#include "daemon/base/names.h"
#include "proto/error.h"

typedef struct rc_file_list {
    rc_names paths;
    rc_names visited;      /* the folders and names that the search has looked at */
    size_t root_length;    /* of the leading folders that the pattern itself names */
    bool named;            /* the pattern is the path of its one file */
    bool is_folder;        /* or of a folder */
    const char *unreached; /* a dead link or a locked folder that may hide more files, or NULL */
} rc_file_list;

/* A path of a spec: a relative one starts at `base_dir`, and "~/" at `home` if there is one. NULL
 * without memory. */
const char *rc_path_resolve(const char *base_dir, const char *home, const char *path,
                            rc_arena *arena);

/* What a search of a folder looks for. */
typedef struct rc_search_rules {
    bool (*is_wanted)(const char *path);
    rc_names manifests; /* a folder that holds one of these gives that file and no other */
    const char *title;  /* as in "found no HDF5 file" */
} rc_search_rules;

/* The files that a file, folder or glob names, in natural order; at least one. */
bool rc_search(const rc_search_rules *rules, const char *base_dir, const char *home,
               const char *pattern, rc_arena *arena, rc_file_list *list, rc_error *error);

/* The files below a folder, which ends in its slash, that are not wanted. */
bool rc_search_others(const rc_search_rules *rules, const char *top, rc_arena *arena,
                      rc_names *paths, rc_error *error);
