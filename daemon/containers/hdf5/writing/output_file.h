/* A new HDF5 file in the likeness of an old one. Paths are the same in both. Any thread may call
 * these. A failure of the disk is RC_ERROR_RESOURCE. */
#pragma once

#include "daemon/base/atomic_file.h"
#include "daemon/containers/hdf5/array.h"
#include "daemon/containers/hdf5/tree.h"

typedef struct rc_output_file {
    rc_store *store;
    const rc_file *source;
    rc_atomic_file *output;
    struct rc_write_driver *driver;
    int64_t handle; /* an hid_t */
} rc_output_file;

/* Has the source's user block and root attributes, and is otherwise empty. */
bool rc_output_file_open(rc_output_file *target, rc_store *store, const rc_file *source,
                         rc_atomic_file *output, rc_error *error);

/* Fails if `ok` is false too. */
bool rc_output_file_close(rc_output_file *target, bool ok, rc_error *error);

/* With its attributes, but empty. */
bool rc_output_file_add_group(const rc_output_file *target, const char *group, rc_error *error);
bool rc_output_file_remove(const rc_output_file *target, const char *path, rc_error *error);

/* Writes over a dataset of one number a row that it has copied. Fails if its type cannot hold them.
 */
bool rc_output_file_overwrite(const rc_output_file *target, const rc_array *array,
                              const double *values, rc_error *error);

/* Each keeps the type that the attribute has, if that can hold the value. */
bool rc_output_file_set_number(const rc_output_file *target, const char *path, const char *name,
                               double value, rc_error *error);
bool rc_output_file_set_text(const rc_output_file *target, const char *path, const char *name,
                             const char *text, rc_error *error);

/* Makes each attribute of `path` that states a rate state `hz`. The tree is of the source. */
bool rc_output_file_set_rate(const rc_output_file *target, const rc_tree *tree, const char *path,
                             double hz, rc_error *error);

/* The rest is for this folder alone. An int64_t is an hid_t. */

/* The error for the HDF5 call that has just failed. */
void rc_writing_error(const rc_output_file *target, const char *path, rc_error *error);
#define rc_writing_fail(...) (rc_writing_error(__VA_ARGS__), false)

/* Fails if any write so far has. */
bool rc_writing_check(const rc_output_file *target, rc_error *error);

/* Both under the lock. */
bool rc_attributes_copy(const rc_output_file *target, const char *path, int64_t from, int64_t to,
                        rc_error *error);
bool rc_refuse_references(const rc_output_file *target, const char *path, int64_t type,
                          rc_error *error);
