#include "daemon/containers/hdf5/chunk_source.h"

#include "daemon/containers/chunks/cache.h"
#include "daemon/containers/hdf5/handles.h"
#include "daemon/containers/hdf5/locator.h"
#include "daemon/containers/hdf5/properties.h"

#include <stdlib.h>
#include <string.h>

/* Keys in the chunk cache, where chunks count from 0. A slab's says that it is sound. */
enum { ADDRESSES = -1, CHUNKING = -2, FIRST_SLAB = -3 };

void rc_hdf5_chunk_origin(const rc_chunking *chunking, int64_t number, hsize_t *origin) {
    uint64_t own[RC_MAX_ROW_RANK + 1];
    rc_chunking_origin(chunking, number, own);
    for (int axis = 0; axis < chunking->rank; axis++)
        origin[axis] = own[axis];
}

/* What HDF5 does not list here is asked for again when it is needed, and explained then. */
static void list_chunks(hid_t dataset, const rc_chunking *chunking, rc_chunk_address *addresses) {
    hid_t space = H5Dget_space(dataset);
    hsize_t count = 0;
    if (H5Sget_simple_extent_ndims(space) == chunking->rank)
        H5Dget_num_chunks(dataset, space, &count);
    for (hsize_t i = 0; i < count && i < (hsize_t)chunking->slabs * chunking->columns; i++) {
        hsize_t origin[H5S_MAX_RANK], size = 0;
        haddr_t offset = HADDR_UNDEF;
        unsigned skipped = 0;
        bool inside = H5Dget_chunk_info(dataset, space, i, origin, &skipped, &offset, &size) >= 0 &&
                      offset != HADDR_UNDEF && size <= UINT32_MAX;
        int64_t number = 0;
        for (int axis = 0; inside && axis < chunking->rank; axis++) {
            int64_t extent = chunking->extent[axis], chunk = chunking->chunk[axis];
            inside = origin[axis] < (hsize_t)extent;
            number = number * ((extent + chunk - 1) / chunk) + (int64_t)origin[axis] / chunk;
        }
        if (inside)
            addresses[number] = (rc_chunk_address){(int64_t)offset, (uint32_t)size, skipped};
    }
    rc_hdf5_close(space);
}

static bool open_addresses(rc_chunk_reader *reader, rc_error *error) {
    const rc_array *array = reader->array;
    rc_chunk_cache *cache = reader->store->chunks;
    const rc_chunking *chunking = rc_locator_of(array)->chunking;
    if (!array->busy || !chunking->listable)
        return true;
    rc_chunk_cache_key key = {chunking->identity, ADDRESSES};
    size_t size = (size_t)(chunking->slabs * chunking->columns) * sizeof(rc_chunk_address);
    void *addresses;
    rc_chunk_cache_answer answer = rc_chunk_cache_borrow(cache, key, size, true, &addresses);
    reader->addresses = addresses;
    if (answer == RC_CHUNK_CACHE_NO_MEMORY)
        return rc_fail_memory(error);
    if (answer == RC_CHUNK_CACHE_EMPTY) {
        hid_t dataset;
        if (!rc_hdf5_enter_array(array, &dataset, error))
            return false;
        list_chunks(dataset, chunking, memset(addresses, 0, size));
        rc_hdf5_unlock();
        rc_chunk_cache_filled(cache, addresses);
    }
    reader->path = array->backing->path;
    return rc_file_open(array->backing, &reader->fd, error);
}

static bool read_stored(hid_t dataset, const hsize_t *origin, uint32_t *skipped, void *out,
                        size_t size) {
#if H5_VERS_MAJOR >= 2
    size_t needed = size;
    return H5Dread_chunk2(dataset, H5P_DEFAULT, origin, skipped, out, &needed) >= 0 &&
           needed == size;
#else
    (void)size;
    return H5Dread_chunk(dataset, H5P_DEFAULT, origin, skipped, out) >= 0;
#endif
}

/* HDF5 fails alike for a chunk that was never written and for a damaged index, so both count as
 * absent here. H5Dread then tells them apart. */
static bool fetch_from_library(rc_chunk_reader *reader, rc_stored_chunk *chunk, rc_error *error) {
    const rc_array *array = reader->array;
    hsize_t origin[H5S_MAX_RANK] = {0}, size = 0;
    rc_hdf5_chunk_origin(rc_locator_of(array)->chunking, chunk->number, origin);
    hid_t dataset;
    if (!rc_hdf5_enter_array(array, &dataset, error))
        return false;
    bool found = H5Dget_chunk_storage_size(dataset, origin, &size) >= 0 && size > 0 &&
                 size <= array->backing->version.size;
    uint8_t *bytes = found ? rc_scratch_reserve(&reader->stored, size) : NULL;
    if (bytes && read_stored(dataset, origin, &chunk->skipped, bytes, size))
        chunk->bytes = (rc_span){bytes, size};
    rc_hdf5_unlock();
    return !found || bytes || rc_fail_memory(error);
}

static bool read_absent(const rc_chunk_reader *reader, int64_t number, uint8_t *out,
                        rc_error *error) {
    const rc_array *array = reader->array;
    const rc_chunking *chunking = rc_locator_of(array)->chunking;
    hsize_t origin[H5S_MAX_RANK] = {0}, zero[H5S_MAX_RANK] = {0};
    hsize_t shape[H5S_MAX_RANK] = {0}, count[H5S_MAX_RANK] = {0};
    rc_hdf5_chunk_origin(chunking, number, origin);
    for (int axis = 0; axis < chunking->rank; axis++) {
        hsize_t left = (hsize_t)chunking->extent[axis] - origin[axis];
        shape[axis] = (hsize_t)chunking->chunk[axis];
        count[axis] = left < shape[axis] ? left : shape[axis];
    }
    /* Where a file says never to fill, HDF5 leaves these bytes as they are. */
    memset(out, 0, chunking->bytes);
    hid_t dataset;
    if (!rc_hdf5_enter_array(array, &dataset, error))
        return false;
    hid_t type = H5Dget_type(dataset), space = H5Dget_space(dataset);
    hid_t target = H5Screate_simple(chunking->rank, shape, NULL);
    bool ok = (H5Tget_size(type) == chunking->element &&
               H5Sselect_hyperslab(space, H5S_SELECT_SET, origin, NULL, count, NULL) >= 0 &&
               H5Sselect_hyperslab(target, H5S_SELECT_SET, zero, NULL, count, NULL) >= 0 &&
               H5Dread(dataset, type, target, space, H5P_DEFAULT, out) >= 0) ||
              rc_chunk_fail(reader, number, rc_hdf5_why().text, error);
    rc_hdf5_close(target, space, type);
    rc_hdf5_unlock();
    return ok;
}

static bool check(const rc_chunk_reader *reader, rc_error *error) {
    return rc_array_check(reader->array, reader->fd, error);
}

static void blame(const rc_chunk_reader *reader, int64_t first, int64_t count, const char *reason,
                  rc_error *error) {
    rc_rows_error(reader->array, first, count, reason, error);
}

rc_chunk_reader rc_hdf5_chunk_reader(rc_store *store, const rc_array *array) {
    static const rc_chunk_source source = {open_addresses, fetch_from_library, read_absent, check,
                                           blame};
    return (rc_chunk_reader){&source, array, rc_locator_of(array)->chunking, store, .fd = -1};
}

/* Its pipeline is empty where there is nothing to validate. */
static bool find_chunking(rc_store *store, const rc_array *array, rc_chunking *chunking,
                          rc_error *error) {
    rc_chunk_cache *cache = store->chunks;
    *chunking = (rc_chunking){.identity = rc_array_identity(array)};
    void *kept;
    rc_chunk_cache_answer answer = rc_chunk_cache_borrow(
        cache, (rc_chunk_cache_key){chunking->identity, CHUNKING}, sizeof *chunking, true, &kept);
    if (!kept)
        return rc_fail_memory(error);
    hid_t dataset;
    bool ok = answer == RC_CHUNK_CACHE_READY || rc_hdf5_enter_array(array, &dataset, error);
    if (ok && answer == RC_CHUNK_CACHE_EMPTY) {
        if (!rc_chunking_of(dataset, chunking))
            chunking->pipeline.count = 0;
        rc_hdf5_unlock();
        *(rc_chunking *)kept = *chunking;
        rc_chunk_cache_filled(cache, kept);
    }
    if (ok)
        *chunking = *(const rc_chunking *)kept;
    rc_chunk_cache_return(cache, kept);
    return ok;
}

static bool inflate_slab(rc_store *store, const rc_array *array, int64_t slab, rc_error *error) {
    const rc_chunking *chunking = rc_locator_of(array)->chunking;
    rc_chunk_reader reader = rc_hdf5_chunk_reader(store, array);
    uint8_t *out = malloc(chunking->bytes);
    bool ok = rc_chunk_reader_open(&reader, error) && (out || rc_fail_memory(error));
    for (int64_t column = 0; ok && column < chunking->columns; column++) {
        rc_stored_chunk chunk;
        ok = rc_chunk_fetch(&reader, slab * chunking->columns + column, &chunk, error) &&
             (!chunk.bytes.data || rc_chunk_decode(&reader, &chunk, out, error));
    }
    free(out);
    return rc_chunk_reader_close(&reader, ok, error);
}

static bool validate_slab(rc_store *store, const rc_array *array, int64_t slab, rc_error *error) {
    rc_chunk_cache *cache = store->chunks;
    rc_chunk_cache_key key = {rc_locator_of(array)->chunking->identity, FIRST_SLAB - slab};
    void *mark;
    rc_chunk_cache_answer answer = rc_chunk_cache_borrow(cache, key, 0, true, &mark);
    if (!mark)
        return rc_fail_memory(error);
    bool ok = answer == RC_CHUNK_CACHE_READY || inflate_slab(store, array, slab, error);
    if (ok && answer == RC_CHUNK_CACHE_EMPTY)
        rc_chunk_cache_filled(cache, mark);
    rc_chunk_cache_return(cache, mark);
    return ok;
}

bool rc_chunks_validate(rc_store *store, const rc_array *array, rc_rows rows, rc_error *error) {
    rc_chunking chunking;
    if (!find_chunking(store, array, &chunking, error))
        return false;
    if (chunking.pipeline.count == 0)
        return true;
    rc_array chunked = *array;
    rc_locator locator = *rc_locator_of(array);
    locator.chunking = &chunking;
    chunked.locator = &locator;
    if (array->whole)
        rows = (rc_rows){NULL, 0, chunking.extent[0]};
    for (int32_t done = 0, length; done < rows.count; done += length) {
        int64_t first = array->first_row + rc_rows_at(rows, done), height = chunking.chunk[0];
        length = rc_rows_run(rows, done);
        for (int64_t slab = first / height; slab * height < first + length; slab++)
            if (!validate_slab(store, &chunked, slab, error))
                return false;
    }
    return true;
}
