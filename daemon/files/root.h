/* The data root: the one folder that specs may read from. Whatever a spec or a file names is opened
 * through these calls. Without a root they are plain open and stat. */
#pragma once

#include "proto/error.h"

#include <errno.h>
#include <sys/stat.h>

/* The errno of a path that leaves the root, whether or not anything is there. */
enum { RC_OUTSIDE_ROOT = EXDEV };

/* For the rest of the process. Call it at most once, before anything is indexed. */
bool rc_root_confine(const char *folder, rc_error *error);

/* Its path without links, or NULL without a root. */
const char *rc_root_path(void);

/* A descriptor for reading, or -1 and errno. It does not wait for a FIFO's writer. */
int rc_root_open(const char *path);
int rc_root_stat(const char *path, struct stat *status);

/* As strerror. */
const char *rc_root_reason(int number);
