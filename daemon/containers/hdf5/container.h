/* HDF5's row in the table of containers. */
#ifndef RC_CONTAINERS_HDF5_CONTAINER_H
#define RC_CONTAINERS_HDF5_CONTAINER_H

#include "daemon/containers/container.h"

extern const rc_container rc_hdf5_container;

#endif
