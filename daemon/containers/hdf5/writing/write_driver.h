/* The driver through which HDF5 writes an output file. Private to this module. It has two purposes:
 *
 * 1. HDF5 never sees a write fail, since it can crash when one does. The first failure is kept.
 * 2. A chunk's bytes can be held back, for its maker to write after it has left the library. */
#pragma once

#include "daemon/containers/chunks/filter.h"
#include "daemon/containers/hdf5/library.h"

#include <stdatomic.h>

/* Zeroed but for `fd`. */
typedef struct rc_write_driver {
    int fd;
    atomic_int failure; /* an errno */
    atomic_ullong written;
    /* Under the lock. A write of exactly these bytes only sets their address. */
    rc_span held_back;
    int64_t address;
    haddr_t allocated, end;
} rc_write_driver;

/* Under the lock. `driver` outlives the file. */
bool rc_write_driver_attach(rc_write_driver *driver, hid_t access);

/* Any thread may call it. */
void rc_write_driver_write(rc_write_driver *driver, rc_span bytes, int64_t address);
