/* Its last users are moving to the header below. */
#ifndef RC_CONTAINERS_HDF5_STORE_H
#define RC_CONTAINERS_HDF5_STORE_H

#include "daemon/containers/store.h"

#endif
