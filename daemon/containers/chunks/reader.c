/* Fetches chunks by their addresses where those are known, else through HDF5, and inflates them
 * outside the library in either case. */
#include "daemon/containers/chunks/chunks.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct rc_chunk_address {
    int64_t offset;
    uint32_t size; /* 0 where the list has no such chunk */
    uint32_t skipped;
} address;

/* Chunks count from 0, so no chunk has this place in the chunk cache. */
enum { ADDRESSES = -1 };

/* What HDF5 does not list here is asked for again when it is needed, and explained then. */
static void list_chunks(hid_t dataset, const rc_chunking *chunking, address *addresses) {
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
            addresses[number] = (address){(int64_t)offset, (uint32_t)size, skipped};
    }
    rc_hdf5_close(space);
}

bool rc_chunk_reader_open(rc_chunk_reader *reader, rc_store *store, const rc_array *array,
                          rc_error *error) {
    *reader = (rc_chunk_reader){.store = store, .array = array, .fd = -1};
    const rc_chunking *chunking = array->chunking;
    if (!array->busy || !chunking->listable)
        return true;
    rc_chunk_cache_key key = {{chunking->identity[0], chunking->identity[1]}, ADDRESSES};
    size_t size = (size_t)(chunking->slabs * chunking->columns) * sizeof(address);
    void *addresses;
    rc_chunk_cache_answer answer =
        rc_chunk_cache_borrow(rc_store_chunk_cache(store), key, size, true, &addresses);
    reader->addresses = addresses;
    if (answer == RC_CHUNK_CACHE_NO_MEMORY)
        return rc_fail_memory(error);
    if (answer == RC_CHUNK_CACHE_EMPTY) {
        hid_t dataset;
        if (!rc_store_enter_array(store, array, &dataset, error))
            return false;
        list_chunks(dataset, chunking, memset(addresses, 0, size));
        rc_store_leave(store);
        rc_chunk_cache_filled(rc_store_chunk_cache(store), addresses);
    }
    return rc_file_open(array->holder, &reader->fd, error);
}

bool rc_chunk_reader_close(rc_chunk_reader *reader, bool ok, rc_error *error) {
    ok = rc_array_check(reader->array, reader->fd, error) && ok;
    if (reader->fd >= 0)
        close(reader->fd);
    if (reader->addresses)
        rc_chunk_cache_return(rc_store_chunk_cache(reader->store), reader->addresses);
    free(reader->stored.data);
    rc_coder_close(&reader->coder);
    return ok;
}

int64_t rc_chunk_verbatim_at(const rc_chunk_reader *reader, int64_t number) {
    const rc_chunking *chunking = reader->array->chunking;
    bool verbatim = reader->addresses && chunking->pipeline.count == 0 && chunking->columns == 1 &&
                    rc_chunking_slice(chunking) == rc_row_bytes(&reader->array->row) &&
                    reader->addresses[number].size == chunking->bytes;
    return verbatim ? reader->addresses[number].offset : -1;
}

void rc_chunks_prefetch(const rc_chunk_reader *reader, int64_t first, int64_t count) {
    const rc_chunking *chunking = reader->array->chunking;
    int64_t height = chunking->chunk[0], slice = (int64_t)rc_chunking_slice(chunking);
    for (int64_t row = first, rows; reader->addresses && row < first + count; row += rows) {
        int64_t number = row / height * chunking->columns;
        int64_t offset = rc_chunk_verbatim_at(reader, number);
        rows = height - row % height < first + count - row ? height - row % height
                                                           : first + count - row;
        if (offset >= 0)
            rc_bytes_prefetch(reader->fd, offset + row % height * slice, rows * slice);
        for (int64_t column = 0; offset < 0 && column < chunking->columns; column++) {
            address at = reader->addresses[number + column];
            rc_bytes_prefetch(reader->fd, at.offset, at.size);
        }
    }
}

static bool fail_chunk(const rc_array *array, int64_t number, const char *reason, rc_error *error) {
    const rc_chunking *chunking = array->chunking;
    int64_t first = number / chunking->columns * chunking->chunk[0];
    int64_t left = chunking->extent[0] - first;
    if (reason == rc_codec_no_memory)
        return rc_fail_memory(error);
    return rc_rows_fail(array, first, left < chunking->chunk[0] ? left : chunking->chunk[0], reason,
                        error);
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
    rc_chunking_origin(array->chunking, chunk->number, origin);
    hid_t dataset;
    if (!rc_store_enter_array(reader->store, array, &dataset, error))
        return false;
    bool found = H5Dget_chunk_storage_size(dataset, origin, &size) >= 0 && size > 0 &&
                 size <= array->holder->version.size;
    uint8_t *bytes = found ? rc_scratch_reserve(&reader->stored, size) : NULL;
    if (bytes && read_stored(dataset, origin, &chunk->skipped, bytes, size))
        chunk->bytes = (rc_span){bytes, size};
    rc_store_leave(reader->store);
    return !found || bytes || rc_fail_memory(error);
}

bool rc_chunk_fetch(rc_chunk_reader *reader, int64_t number, rc_stored_chunk *chunk,
                    rc_error *error) {
    *chunk = (rc_stored_chunk){.number = number};
    address at = reader->addresses ? reader->addresses[number] : (address){0};
    if (at.size == 0)
        return fetch_from_library(reader, chunk, error);
    uint8_t *bytes = rc_scratch_reserve(&reader->stored, at.size);
    const char *fault =
        bytes ? rc_file_read(reader->array->holder->path, reader->fd, bytes, at.size, at.offset)
              : rc_codec_no_memory;
    *chunk = (rc_stored_chunk){number, {bytes, at.size}, at.skipped};
    return !fault || fail_chunk(reader->array, number, fault, error);
}

static bool read_absent(rc_chunk_reader *reader, int64_t number, uint8_t *out, rc_error *error) {
    const rc_array *array = reader->array;
    const rc_chunking *chunking = array->chunking;
    hsize_t origin[H5S_MAX_RANK] = {0}, zero[H5S_MAX_RANK] = {0};
    hsize_t shape[H5S_MAX_RANK] = {0}, count[H5S_MAX_RANK] = {0};
    rc_chunking_origin(chunking, number, origin);
    for (int axis = 0; axis < chunking->rank; axis++) {
        hsize_t left = (hsize_t)chunking->extent[axis] - origin[axis];
        shape[axis] = (hsize_t)chunking->chunk[axis];
        count[axis] = left < shape[axis] ? left : shape[axis];
    }
    /* Where a file says never to fill, HDF5 leaves these bytes as they are. */
    memset(out, 0, chunking->bytes);
    hid_t dataset;
    if (!rc_store_enter_array(reader->store, array, &dataset, error))
        return false;
    hid_t type = H5Dget_type(dataset), space = H5Dget_space(dataset);
    hid_t target = H5Screate_simple(chunking->rank, shape, NULL);
    bool ok = (H5Tget_size(type) == chunking->element &&
               H5Sselect_hyperslab(space, H5S_SELECT_SET, origin, NULL, count, NULL) >= 0 &&
               H5Sselect_hyperslab(target, H5S_SELECT_SET, zero, NULL, count, NULL) >= 0 &&
               H5Dread(dataset, type, target, space, H5P_DEFAULT, out) >= 0) ||
              fail_chunk(array, number, rc_hdf5_why().text, error);
    rc_hdf5_close(target);
    rc_hdf5_close(space);
    rc_hdf5_close(type);
    rc_store_leave(reader->store);
    return ok;
}

bool rc_chunk_decode(rc_chunk_reader *reader, const rc_stored_chunk *chunk, uint8_t *out,
                     rc_error *error) {
    if (!chunk->bytes.data)
        return read_absent(reader, chunk->number, out, error);
    const rc_chunking *chunking = reader->array->chunking;
    const char *fault = rc_pipeline_decode(&reader->coder, &chunking->pipeline, chunk->skipped,
                                           chunk->bytes, out, chunking->bytes);
    return !fault || fail_chunk(reader->array, chunk->number, fault, error);
}
