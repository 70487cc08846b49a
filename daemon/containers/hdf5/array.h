/* An HDF5 dataset or attribute, as rows along its first axis. */
#pragma once

#include "daemon/containers/hdf5/locator.h"
#include "daemon/containers/layouts/tree.h"

/* The tree's `open_array`. */
bool rc_hdf5_array_open(const rc_tree *tree, const char *object, const char *attribute, bool whole,
                        rc_array *array, rc_error *error);

/* As rc_virtual_borrow. */
struct rc_virtual;
bool rc_array_borrow_virtual(const rc_array *array, const struct rc_virtual **virtual,
                             rc_error *error);

/* Whether its bytes, or some of those of its sources, lie in this file. */
bool rc_array_draws_on(rc_store *store, const rc_array *array, const rc_file_version *file,
                       bool *does, rc_error *error);

bool rc_hdf5_fields(const rc_tree *tree, const rc_array *table, rc_fields *fields, rc_error *error);

/* The container's `read`. */
bool rc_hdf5_read(rc_store *store, const rc_array_request *requests, size_t count, rc_error *error);

/* As rc_array_read, for any type: its rows as rc_type_in_memory has them with `variable`. What they
 * point to is the caller's, after a failure too. */
bool rc_array_read_stored(rc_store *store, const rc_array *array, rc_rows rows, size_t row_bytes,
                          void *out, rc_error *error);

/* Has the kernel start reading these rows' bytes. Faults are left to the read. */
void rc_array_prefetch(rc_store *store, const rc_array *array, rc_rows rows);

/* For RC_HOLDS_RAGGED. The caller frees `blobs`, after a failure too. */
bool rc_array_read_ragged(rc_store *store, const rc_array *array, rc_rows rows, rc_blobs *blobs,
                          rc_error *error);
