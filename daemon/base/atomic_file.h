/* A file that appears whole or not at all. It is written under a hidden name beside its place,
 * which the next run takes over if this one is killed. */
#pragma once

#include "proto/error.h"

#include <limits.h>
#include <stddef.h>

typedef struct rc_atomic_file {
    const char *path;
    char partial[PATH_MAX]; /* write here, by name or through `fd` */
    int fd;
} rc_atomic_file;

/* `path` outlives it. After success, end it with one of the next two. */
bool rc_atomic_file_begin(rc_atomic_file *file, const char *path, rc_error *error);

/* Waits for the disk. Unless `replace`, it fails if something has come to be at the path. */
bool rc_atomic_file_finish(rc_atomic_file *file, bool replace, rc_error *error);
void rc_atomic_file_abandon(rc_atomic_file *file);

bool rc_atomic_file_append(rc_atomic_file *file, const void *bytes, size_t size, rc_error *error);

/* All of the above at once. */
bool rc_output_write(const char *path, const void *bytes, size_t size, bool replace,
                     rc_error *error);

/* Creates the folders above `path`. */
bool rc_make_parents(const char *path, rc_error *error);
