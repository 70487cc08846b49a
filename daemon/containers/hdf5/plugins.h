/* Lends HDF5 the filters that it lacks, for the datasets that only it can read or write. */
#ifndef RC_CONTAINERS_HDF5_PLUGINS_H
#define RC_CONTAINERS_HDF5_PLUGINS_H

#include <stdbool.h>

bool rc_plugins_register(void); /* once, under the lock */

#endif
