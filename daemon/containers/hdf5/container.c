#include "daemon/containers/hdf5/container.h"

#include "daemon/containers/hdf5/array.h"
#include "daemon/containers/hdf5/handles.h"
#include "daemon/containers/hdf5/plugins.h"
#include "daemon/containers/hdf5/tree.h"
#include "daemon/containers/hdf5/virtual/cache.h"
#include "daemon/containers/layouts/contents.h"
#include "daemon/containers/layouts/listing.h"
#include "daemon/containers/layouts/metadata.h"

#include <stdlib.h>

static bool locate(const rc_input *input, const rc_location *location, const rc_source_spec *source,
                   rc_array *array, const char **field, rc_error *error) {
    rc_address address;
    if (!rc_location_find(input, location, source->path, &address, error))
        return false;
    bool whole = source->constant == RC_CONSTANT_WHOLE ||
                 (source->constant == RC_CONSTANT_DEFAULT && address.attribute);
    *field = address.field;
    return rc_array_open(input, address.object, address.attribute, whole, array, error) &&
           (array->fault || rc_location_narrow(location, array, error));
}

static bool locate_marks(const rc_input *input, const rc_location *location, const rc_array *array,
                         rc_array *marks, rc_error *error) {
    const char *path = rc_marks_path(location, array->object, input->arena);
    rc_node_kind kind;
    if (!path)
        return rc_fail_memory(error);
    return rc_tree_kind(input, path, &kind, error) &&
           (kind != RC_NODE_DATASET || rc_array_open(input, path, NULL, false, marks, error));
}

static bool describe(const rc_input *input, const rc_location *location, rc_metadata *metadata,
                     rc_error *error) {
    metadata->samples = 0;
    return !*location->group || rc_metadata_read(input, location->group, metadata, error);
}

static bool attribute(const rc_input *input, const rc_location *location, const char *name,
                      const char **text, rc_error *error) {
    return rc_tree_attribute(input, location->group, name, text, error);
}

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
    .locate = locate,
    .pack = rc_locator_pack,
    .identify = rc_locator_identify,
    .read = rc_hdf5_read,
    .read_packets = rc_array_read_ragged,
    .prefetch = rc_array_prefetch,
    .fields = rc_hdf5_fields,
    .describe = describe,
    .attribute = attribute,
    .splits = rc_layouts_list_splits,
    .is_empty = rc_place_is_empty,
    .locate_marks = locate_marks,
    .tree = &rc_hdf5_tree,
    .prepare = prepare,
    .start = start,
    .close = rc_handles_close,
    .forget = forget,
};
