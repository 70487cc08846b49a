/* A file and its version, and reading from one that is open. */
#pragma once

#include "proto/error.h"

#include <stddef.h>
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

/* Of its version. It is the same in every process until the file changes. */
uint64_t rc_file_hash(const rc_file *file, uint64_t seed);

/* Fills all of `out` from `fd`, which is open on `path`. Returns why it could not, or NULL. */
const char *rc_file_read(const char *path, int fd, void *out, size_t size, int64_t offset);

/* The error for a failed system call on a file, from errno. */
void rc_file_error(const char *path, rc_error *error);
#define rc_file_fail(...) (rc_file_error(__VA_ARGS__), false)

/* Counts the process's calls on files that failed for a reason that may pass by itself. */
unsigned rc_file_transient_faults(void);
void rc_file_count_transient_fault(void);
