/* What the writers of a replica share, private to this module. */
#ifndef RC_CONTAINERS_HDF5_WRITING_WRITING_H
#define RC_CONTAINERS_HDF5_WRITING_WRITING_H

#include "daemon/containers/hdf5/writing/output_file.h"
#include "daemon/containers/hdf5/writing/write_driver.h"

/* The error for the HDF5 call that has just failed. */
void rc_writing_error(const rc_output_file *replica, const char *path, rc_error *error);
#define rc_writing_fail(...) (rc_writing_error(__VA_ARGS__), false)

/* Fails if any write so far has. */
bool rc_writing_check(const rc_output_file *replica, rc_error *error);

/* Both under the lock. */
bool rc_attributes_copy(const rc_output_file *replica, const char *path, hid_t from, hid_t to,
                        rc_error *error);
bool rc_refuse_references(const rc_output_file *replica, const char *path, hid_t type,
                          rc_error *error);

/* rc_sink_write for a sink with `chunking`. */
bool rc_chunks_write_rows(const rc_sink *sink, int32_t first, int32_t count, const uint8_t *rows,
                          rc_error *error);

#endif
