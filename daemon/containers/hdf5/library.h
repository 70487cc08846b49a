/* The way into HDF5. Nothing outside this folder includes it. */
#pragma once

#include <hdf5.h>
#include <stdbool.h>

/* HDF5 does not scale across threads, so every call into it is made under this lock. */
void rc_hdf5_lock(void);
void rc_hdf5_unlock(void);

/* The way to a build that has every library. */
#define RC_REBUILD_ADVICE "run `./dev build` and then `pip install .` in a checkout of robocached"

typedef struct rc_hdf5_reason {
    char text[256];
} rc_hdf5_reason;

/* The root cause of the HDF5 call that has just failed. */
rc_hdf5_reason rc_hdf5_why(void);

/* Closes identifiers of any kind, in order, and ignores negative ones. */
void rc_hdf5_close_all(const hid_t *ids, size_t count);
#define rc_hdf5_close(...)                                                                         \
    rc_hdf5_close_all((hid_t[]){__VA_ARGS__}, sizeof((hid_t[]){__VA_ARGS__}) / sizeof(hid_t))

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
