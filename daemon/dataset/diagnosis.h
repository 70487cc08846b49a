/* The faults of a whole file that HDF5 would miss, or report in its own terms. */
#ifndef RC_DATASET_DIAGNOSIS_H
#define RC_DATASET_DIAGNOSIS_H

#include "daemon/dataset/file.h"

/* Fails, saying what to do, unless this is a whole HDF5 file that its writer has closed. */
bool rc_file_diagnose(const rc_file *file, int fd, rc_error *error);

/* Whether it has HDF5's signature, at the start or behind a user block. */
bool rc_file_is_hdf5(const char *path);

#endif
