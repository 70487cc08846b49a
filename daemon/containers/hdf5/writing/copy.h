/* Copies a source's groups, datasets and links into its output file. */
#ifndef RC_CONTAINERS_HDF5_WRITING_COPY_H
#define RC_CONTAINERS_HDF5_WRITING_COPY_H

#include "daemon/containers/hdf5/writing/output_file.h"

#endif
