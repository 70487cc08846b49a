/* The way into HDF5, private to this folder. */
#ifndef RC_DATASET_LIBRARY_H
#define RC_DATASET_LIBRARY_H

#include "daemon/dataset/shelf.h"
#include "daemon/dataset/store.h"

#include <hdf5.h>

/* Each takes the library and lends an open object. After success, call rc_store_leave. */
bool rc_store_enter(rc_store *store, const rc_file *file, hid_t *handle, rc_error *error);
bool rc_store_enter_dataset(rc_store *store, const rc_file *file, const char *path, hid_t *dataset,
                            rc_error *error);
void rc_store_lock(rc_store *store); /* the library alone */
void rc_store_leave(rc_store *store);

rc_shelf *rc_store_shelf(const rc_store *store);

/* As rc_pool_run, on the caller's thread alone if the store has no pool. */
void rc_store_run(const rc_store *store, int64_t count, int64_t grain, rc_pool_body *body,
                  void *context);

bool rc_plugins_register(void);

typedef struct rc_hdf5_reason {
    char text[256];
} rc_hdf5_reason;

/* The root cause of the HDF5 call that has just failed. */
rc_hdf5_reason rc_hdf5_why(void);

/* From a dataset's creation list: why its bytes cannot be trusted, or NULL. */
const char *rc_storage_fault(hid_t creation);

/* Closes any kind of identifier, and ignores a negative one. */
void rc_hdf5_close(hid_t id);

static inline const char *rc_hdf5_path(const char *path) {
    return *path ? path : "/";
}

#endif
