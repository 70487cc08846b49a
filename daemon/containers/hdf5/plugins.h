/* Lends HDF5 the filters that it lacks, for the datasets that only it can read or write. */
#pragma once

#include <stdbool.h>

bool rc_plugins_register(void); /* once, under the lock */
