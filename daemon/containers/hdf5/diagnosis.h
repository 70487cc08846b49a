/* The faults of a whole file that HDF5 would miss, or report in its own terms. */
#pragma once

#include "daemon/files/file.h"

/* Fails, saying what to do, unless this is a whole HDF5 file whose writer has closed it, or has
 * flushed it and is gone. */
bool rc_file_diagnose(const rc_file *file, int fd, bool *is_unclosed, rc_error *error);

#define rc_file_fail_unflushed(file, error)                                                        \
    rc_fail(error, RC_ERROR_DATA,                                                                  \
            "%s was never closed, and its writer died before it had flushed its contents; "        \
            "record it again",                                                                     \
            (file)->path)

/* Whether it has HDF5's signature, at the start or behind a user block. */
bool rc_file_is_hdf5(const char *path);
