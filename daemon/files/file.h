/* Opening a file, and noticing when it has changed. */
#pragma once

#include "daemon/base/names.h"
#include "daemon/files/io.h"

/* Sets the version to that of the file at its path. On failure it is all zeros. */
bool rc_file_read_version(rc_file *file, rc_error *error);
bool rc_file_stat(const char *path, rc_arena *arena, const rc_file **file, rc_error *error);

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
