/* The driver through which HDF5 writes a replica. Private to this folder. It has two purposes:
 *
 * 1. HDF5 never sees a write fail, since it can crash when one does. The first failure is kept
 * here.
 * 2. A chunk's bytes can be held back, for its maker to write after it has left the library. */
#ifndef RC_DATASET_OUTLET_H
#define RC_DATASET_OUTLET_H

#include "daemon/dataset/codec.h"
#include "daemon/dataset/library.h"

#include <stdatomic.h>

/* Zeroed but for `fd`. */
typedef struct rc_outlet {
    int fd;
    atomic_int failure; /* an errno */
    atomic_ullong written;
    /* With the library taken. A write of exactly these bytes only sets their address. */
    rc_span held_back;
    int64_t address;
    haddr_t allocated, end;
} rc_outlet;

/* With the library taken. `outlet` outlives the file. */
bool rc_outlet_attach(rc_outlet *outlet, hid_t access);

/* Any thread may call it. */
void rc_outlet_write(rc_outlet *outlet, rc_span bytes, int64_t address);

#endif
