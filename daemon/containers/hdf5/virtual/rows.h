/* Reads a virtual dataset's rows from its sources. */
#pragma once

#include "daemon/containers/hdf5/virtual/mappings.h"
#include "daemon/containers/store.h"

/* Fills rows of `row_bytes` each. */
typedef bool rc_source_reader(rc_store *store, const rc_array *source, rc_rows rows,
                              size_t row_bytes, void *out, rc_error *error);

bool rc_virtual_read(rc_store *store, const rc_array *array, const rc_virtual *virtual,
                     rc_source_reader *read, rc_rows rows, size_t row_bytes, void *out,
                     rc_error *error);
