/* Finding a dataset's files, and noticing when one has changed. */
#ifndef RC_FILES_FILE_H
#define RC_FILES_FILE_H

#include "daemon/base/names.h"
#include "proto/error.h"

#include <stdint.h>

typedef struct rc_file_version {
    uint64_t device, inode, size;
    /* The second alone shows a rewrite that restores the first. A chmod does not move it here. */
    int64_t modified_ns, changed_ns;
} rc_file_version;

typedef struct rc_file {
    const char *path;
    rc_file_version version;
} rc_file;

typedef struct rc_files {
    rc_file *list;
    size_t count;
} rc_files;

typedef struct rc_file_list {
    rc_names paths;
    rc_names visited;      /* the folders and names that the search has looked at */
    size_t root_length;    /* of the leading folders that the pattern itself names */
    bool named;            /* the pattern is the path of its one file */
    bool is_folder;        /* or of a folder */
    const char *unreached; /* a dead link or a locked folder that may hide more files, or NULL */
} rc_file_list;

/* search.c */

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

/* file.c */

/* Sets the version to that of the file at its path. On failure it is all zeros. */
bool rc_file_read_version(rc_file *file, rc_error *error);
bool rc_file_stat(const char *path, rc_arena *arena, const rc_file **file, rc_error *error);

/* Of its version. It is the same in every process until the file changes. */
uint64_t rc_file_hash(const rc_file *file, uint64_t seed);

/* For reading, within the data root, if it is unchanged. Trust what was read only after
 * rc_file_check. */
bool rc_file_open(const rc_file *file, int *fd, rc_error *error);

/* Whether both paths lead to one file. `a` may be NULL. */
bool rc_is_same_file(const char *a, const char *b);

/* Fails if `fd`, or with -1 the file at its path, is no longer what rc_file_stat saw. */
bool rc_file_check(const rc_file *file, int fd, rc_error *error);

#define rc_file_fail_changed(file, error)                                                          \
    rc_fail(error, RC_ERROR_DATA, "%s has changed since it was indexed; open the loader again",    \
            (file)->path)

/* Fills all of `out` from `fd`, which is open on `path`. Returns why it could not, or NULL. */
const char *rc_file_read(const char *path, int fd, void *out, size_t size, int64_t offset);

/* The error for a failed system call on a file, from errno. */
void rc_file_error(const char *path, rc_error *error);
#define rc_file_fail(...) (rc_file_error(__VA_ARGS__), false)

/* Counts the process's calls on files that failed for a reason that may pass by itself. */
unsigned rc_file_transient_faults(void);
void rc_file_count_transient_fault(void);

#endif
