#include "daemon/containers/hdf5/library.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void rc_hdf5_lock(void) {
    static _Thread_local bool is_quiet; /* a thread-safe HDF5 keeps that for each thread */
    pthread_mutex_lock(&lock);
    is_quiet = is_quiet || H5Eset_auto2(H5E_DEFAULT, NULL, NULL) >= 0;
}

void rc_hdf5_unlock(void) {
    H5Eclear2(H5E_DEFAULT);
    pthread_mutex_unlock(&lock);
}

static herr_t keep_first(unsigned depth, const H5E_error2_t *entry, void *context) {
    rc_hdf5_reason *reason = context;
    if (depth > 0 || !entry->desc)
        return 0;
    if (strstr(entry->desc, "bad version number"))
        snprintf(
            reason->text, sizeof reason->text,
            "%.60s: it is damaged, or in a format newer than this build's HDF5 %d.%d.%d; for a "
            "current HDF5, " RC_REBUILD_ADVICE,
            entry->desc, H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE);
    else
        snprintf(reason->text, sizeof reason->text, "%s", entry->desc);
    return 0;
}

rc_hdf5_reason rc_hdf5_why(void) {
    rc_hdf5_reason reason = {"no reason given"};
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &reason);
    return reason;
}

void rc_hdf5_close_all(const hid_t *ids, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (ids[i] >= 0)
            H5Idec_ref(ids[i]);
}
