/* Writes plain arrays into a new HDF5 file. It is for a process that has no store open. */
#pragma once

#include "proto/dtype.h"
#include "proto/error.h"

#include <stdint.h>

typedef struct rc_writer rc_writer;

/* Fails if the file exists. `path` outlives the writer. */
bool rc_writer_open(const char *path, rc_writer **writer, rc_error *error);

/* Creates missing groups. `dtype` is int64, float32 or float64. */
bool rc_writer_add(rc_writer *writer, const char *group, const char *name, rc_dtype dtype, int rank,
                   const int64_t *shape, const void *values, rc_error *error);
bool rc_writer_close(rc_writer *writer, rc_error *error);
