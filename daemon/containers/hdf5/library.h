/* The way into HDF5, private to this module. */
#ifndef RC_CONTAINERS_HDF5_LIBRARY_H
#define RC_CONTAINERS_HDF5_LIBRARY_H

#include "daemon/base/identity.h"
#include "daemon/containers/chunks/cache.h"
#include "daemon/containers/hdf5/array.h"

#include <hdf5.h>

/* Listing a dataset's chunks takes HDF5 quadratic time: 5 ms at this many. */
enum { RC_MOST_LISTED_CHUNKS = 1024 };

/* Each takes the library and lends an open object. After success, call rc_store_leave. */
bool rc_store_enter(rc_store *store, const rc_file *file, hid_t *handle, rc_error *error);
bool rc_store_enter_dataset(rc_store *store, const rc_file *file, const char *path, hid_t *dataset,
                            rc_error *error);
bool rc_store_enter_array(rc_store *store, const rc_array *array, hid_t *dataset, rc_error *error);
void rc_store_lock(rc_store *store); /* the library alone */
void rc_store_leave(rc_store *store);

typedef struct rc_object {
    hid_t handle;    /* negative if it cannot be opened */
    bool is_linked;  /* an external link lies on its way */
    bool is_refused; /* and leads to no file that can be read */
} rc_object;

/* As those above, for any object. Where there is none it still succeeds, and `why`, which is
 * never NULL, says why. */
bool rc_store_enter_object(rc_store *store, const rc_file *file, const char *path,
                           rc_object *object, rc_error *why, rc_error *error);

/* Closes a file whose turn is over, so that the next one gets memory that is still warm. */
void rc_store_release(rc_store *store, const rc_file *file);

rc_chunk_cache *rc_store_chunk_cache(const rc_store *store);

/* As rc_pool_run, on the caller's thread alone if the store has no pool. */
void rc_store_run(const rc_store *store, int64_t count, int64_t grain, rc_pool_body *body,
                  void *context);

bool rc_plugins_register(void);

/* The way to a build that has every library. */
#define RC_REBUILD_ADVICE "run `./dev build` and then `pip install .` in a checkout of robocached"

typedef struct rc_hdf5_reason {
    char text[256];
} rc_hdf5_reason;

/* The root cause of the HDF5 call that has just failed. */
rc_hdf5_reason rc_hdf5_why(void);

/* From a dataset's creation list: why its bytes cannot be trusted, or NULL. */
const char *rc_storage_fault(hid_t creation);

/* Of the dataset, in these versions of its files. */
rc_identity rc_array_identity(const rc_array *array);

/* As rc_array_read, for any type: its rows as rc_type_in_memory has them with `variable`. What they
 * point to is the caller's, after a failure too. */
bool rc_array_read_stored(rc_store *store, const rc_array *array, rc_rows rows, size_t row_bytes,
                          void *out, rc_error *error);

/* Closes any kind of identifier, and ignores a negative one. */
void rc_hdf5_close(hid_t id);

/* What our file drivers share. Numbers up to 511 need no registration; no file records them. */
#ifdef H5FD_CLASS_VERSION
#define RC_DRIVER_NUMBER(number) .version = H5FD_CLASS_VERSION, .value = (number),
#else
#define RC_DRIVER_NUMBER(number)
#endif
#define RC_DRIVER(title, number)                                                                   \
    RC_DRIVER_NUMBER(number).name = (title), .maxaddr = INT64_MAX, .fc_degree = H5F_CLOSE_WEAK,    \
    .fl_map = H5FD_FLMAP_DICHOTOMY

static inline const char *rc_hdf5_path(const char *path) {
    return *path ? path : "/";
}

#endif
