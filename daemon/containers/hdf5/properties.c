#include "daemon/containers/hdf5/properties.h"

#include "daemon/base/limits.h"
#include "daemon/base/text.h"
#include "daemon/containers/hdf5/locator.h"
#include "daemon/containers/hdf5/types.h"

#include <string.h>

typedef struct named_filter {
    rc_filter filter;
    unsigned flags;
    char name[64];
} named_filter;

static named_filter filter_at(hid_t creation, int index) {
    named_filter own = {0};
    size_t count = RC_MAX_FILTER_VALUES;
    own.filter.id = H5Pget_filter2(creation, (unsigned)index, &own.flags, &count, own.filter.values,
                                   sizeof own.name, own.name, NULL);
    own.filter.value_count = count < RC_MAX_FILTER_VALUES ? count : RC_MAX_FILTER_VALUES;
    return own;
}

/* Returns whether we have every filter ourselves. */
static bool read_pipeline(hid_t creation, rc_pipeline *pipeline) {
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        rc_filter filter = filter_at(creation, i).filter;
        if (i == RC_MAX_FILTERS || !rc_filter_exists(filter.id))
            return false;
        pipeline->filters[pipeline->count++] = filter;
    }
    return true;
}

bool rc_chunks_set_shape(hid_t creation, int rank, const hsize_t *chunk, size_t element) {
    uint64_t shape[H5S_MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        shape[axis] = chunk[axis];
    bool ok = H5Pset_chunk(creation, rank, chunk) >= 0;
    for (int i = 0; ok && i < H5Pget_nfilters(creation); i++) {
        named_filter own = filter_at(creation, i);
        ok = !rc_filter_fit(&own.filter, rank, shape, element) ||
             H5Pmodify_filter(creation, own.filter.id, own.flags, own.filter.value_count,
                              own.filter.values) >= 0;
    }
    return ok;
}

/* For a filter that HDF5 lacks too. */
static const char *filter_fault(rc_arena *arena, hid_t creation) {
    for (int i = H5Pget_nfilters(creation); i-- > 0;) {
        named_filter own = filter_at(creation, i);
        if (H5Zfilter_avail(own.filter.id) > 0)
            continue;
        const char *lacks = rc_filter_lacks(own.filter.id);
        const char *fault =
            lacks ? rc_arena_format(arena,
                                    "is compressed with filter %d (%s), but this robocached was "
                                    "built without %s; " RC_REBUILD_ADVICE,
                                    own.filter.id, own.name, lacks)
                  : rc_arena_format(arena,
                                    "is compressed with filter %d (%s), which robocached cannot "
                                    "read; rewrite it with gzip, LZF, LZ4, zstd or Blosc",
                                    own.filter.id, own.name);
        return fault ? fault : "is compressed with an unknown filter";
    }
    return NULL;
}

/* Releases differ in whether a chunk's address counts the user block, and some report false
 * addresses for a dataset that can grow along a later axis. */
static bool has_sure_addresses(hid_t dataset, hid_t space) {
    hsize_t extent[H5S_MAX_RANK], most[H5S_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(space, extent, most);
    hid_t file = H5Iget_file_id(dataset), creation = H5Fget_create_plist(file);
    hsize_t user_block = 1;
    H5Pget_userblock(creation, &user_block);
    rc_hdf5_close(creation, file);
    return user_block == 0 && memcmp(extent + 1, most + 1, (size_t)(rank - 1) * sizeof *most) == 0;
}

static bool shape_chunks(hid_t space, hid_t creation, rc_chunking *chunking) {
    hsize_t extent[H5S_MAX_RANK], chunk[H5S_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(space, extent, NULL);
    unsigned options = 0;
    if (rank > RC_MAX_ROW_RANK + 1 || H5Pget_chunk(creation, H5S_MAX_RANK, chunk) != rank ||
        H5Pget_chunk_opts(creation, &options) < 0 || options)
        return false;
    uint64_t whole[RC_MAX_ROW_RANK + 1], part[RC_MAX_ROW_RANK + 1];
    for (int axis = 0; axis < rank; axis++)
        whole[axis] = extent[axis], part[axis] = chunk[axis];
    return rc_chunking_shape(chunking, rank, whole, part);
}

/* A row of variable length is stored as its length and its place in a heap. 0 if it is not known.
 */
static size_t stored_size(hid_t dataset, hid_t type) {
    if (H5Tget_class(type) != H5T_VLEN)
        return rc_type_is_variable(type) ? 0 : H5Tget_size(type);
    hid_t file = H5Iget_file_id(dataset), creation = H5Fget_create_plist(file);
    size_t address = 0;
    H5Pget_sizes(creation, &address, NULL);
    rc_hdf5_close(creation, file);
    return address ? address + 2 * sizeof(uint32_t) : 0;
}

bool rc_chunking_of(hid_t dataset, rc_chunking *chunking) {
    hid_t type = H5Dget_type(dataset), space = H5Dget_space(dataset);
    hid_t creation = H5Dget_create_plist(dataset);
    chunking->element = stored_size(dataset, type);
    bool ours = chunking->element && H5Pget_layout(creation) == H5D_CHUNKED &&
                read_pipeline(creation, &chunking->pipeline) &&
                shape_chunks(space, creation, chunking);
    rc_hdf5_close(creation, space, type);
    return ours;
}

bool rc_chunks_describe(rc_arena *arena, hid_t dataset, hid_t space, hid_t creation, size_t element,
                        rc_array *array) {
    rc_chunking *chunking = &(rc_chunking){.element = element};
    if (!read_pipeline(creation, &chunking->pipeline) || !shape_chunks(space, creation, chunking))
        return true;
    chunking->listable = chunking->columns * chunking->slabs <= RC_MOST_LISTED_CHUNKS &&
                         has_sure_addresses(dataset, space);
    chunking->identity = rc_array_identity(array);
    rc_chunking *kept = rc_arena_array(arena, 1, sizeof *kept);
    if (kept)
        *kept = *chunking;
    rc_locator_of(array)->chunking = kept;
    return kept != NULL;
}

static const char *size_fault(rc_arena *arena, hid_t creation, size_t element) {
    hsize_t chunk[H5S_MAX_RANK];
    double bytes = (double)element;
    for (int axis = H5Pget_chunk(creation, H5S_MAX_RANK, chunk); axis-- > 0;)
        bytes *= (double)chunk[axis];
    if (bytes <= RC_MAX_CHUNK_BYTES)
        return NULL;
    const char *fault = rc_arena_format(
        arena, "has chunks of %s, over the limit of %s; rewrite it with smaller ones",
        rc_size_text(bytes < 0x1p63 ? (uint64_t)bytes : INT64_MAX).text,
        rc_size_text(RC_MAX_CHUNK_BYTES).text);
    return fault ? fault : "has chunks that are too large";
}

const char *rc_chunks_fault(rc_arena *arena, hid_t creation, size_t element) {
    const char *fault =
        H5Pget_layout(creation) == H5D_CHUNKED ? size_fault(arena, creation, element) : NULL;
    return fault ? fault : filter_fault(arena, creation);
}

/* HDF5 opens those files behind our driver's back, and reads what they lack as zeros. */
const char *rc_storage_fault(hid_t creation) {
    return H5Pget_external_count(creation) > 0
               ? "uses external storage, which robocached cannot read; copy it into the file with "
                 "h5repack"
               : NULL;
}
