#include "daemon/containers/hdf5/container.h"

#include "daemon/containers/hdf5/array.h"
#include "daemon/containers/hdf5/handles.h"
#include "daemon/containers/hdf5/plugins.h"
#include "daemon/containers/hdf5/tree.h"
#include "daemon/containers/hdf5/virtual/cache.h"
#include "daemon/containers/layouts/contents.h"
#include "daemon/containers/layouts/listing.h"

#include <stdlib.h>

/* Many cluster file systems refuse the lock that HDF5 takes on a file that it creates. */
static void prepare(void) {
    setenv("HDF5_USE_FILE_LOCKING", "FALSE", true);
}

static bool start(rc_error *error) {
    static bool is_started;
    rc_hdf5_lock();
    bool ok = is_started =
        is_started || (rc_plugins_register() && rc_handles_start()) ||
        rc_fail(error, RC_ERROR_RESOURCE, "cannot start HDF5: %s", rc_hdf5_why().text);
    rc_hdf5_unlock();
    return ok;
}

static void forget(void) {
    rc_virtual_cache_clear();
    rc_handles_close(NULL);
}

const rc_container rc_hdf5_container = {
    .title = "HDF5 file (.h5, .hdf5 or .hdf)",
    .endings = (const char *const[]){".h5", ".hdf5", ".hdf", NULL},
    .episodes = rc_layouts_list_episodes,
    .arrays = rc_layouts_list_arrays,
    .locate = rc_layouts_locate,
    .pack = rc_locator_pack,
    .identify = rc_locator_identify,
    .read = rc_hdf5_read,
    .read_packets = rc_array_read_ragged,
    .prefetch = rc_array_prefetch,
    .fields = rc_hdf5_fields,
    .describe = rc_layouts_describe,
    .attribute = rc_layouts_attribute,
    .splits = rc_layouts_list_splits,
    .is_empty = rc_contents_are_empty,
    .locate_marks = rc_layouts_locate_marks,
    .tree = &rc_hdf5_tree,
    .prepare = prepare,
    .start = start,
    .close = rc_handles_close,
    .forget = forget,
};
