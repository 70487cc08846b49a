/* The way into HDF5, private to this folder. */
#ifndef RC_DATASET_LIBRARY_H
#define RC_DATASET_LIBRARY_H

#include "daemon/dataset/store.h"

#include <hdf5.h>

/* Takes the library and lends the open file. After success, call rc_store_leave. */
bool rc_store_enter(rc_store *store, const rc_file *file, hid_t *handle, rc_error *error);
void rc_store_leave(rc_store *store);

typedef struct rc_hdf5_reason {
    char text[256];
} rc_hdf5_reason;

/* The root cause of the HDF5 call that has just failed. */
rc_hdf5_reason rc_hdf5_why(void);

/* Closes any kind of identifier, and ignores a negative one. */
void rc_hdf5_close(hid_t id);

#endif
