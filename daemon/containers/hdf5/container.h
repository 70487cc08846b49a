/* HDF5's row in the table of containers. */
#pragma once

#include "daemon/containers/container.h"

extern const rc_container rc_hdf5_container;
