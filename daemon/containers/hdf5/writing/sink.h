/* A dataset of an output file that differs from its source in the length of one axis. */
#ifndef RC_CONTAINERS_HDF5_WRITING_SINK_H
#define RC_CONTAINERS_HDF5_WRITING_SINK_H

#include "daemon/containers/hdf5/writing/output_file.h"

#endif
