/* HDF5 inflates a chunk to any size that its bytes ask for, and then trusts it to have the size of
 * its shape. So where HDF5 reads the rows, we first inflate each of their chunks once ourselves. */
#include "daemon/containers/chunks/chunks.h"

#include <stdlib.h>

/* Places in the chunk cache, below those of chunks and their addresses. A slab's says that it is
 * sound.
 */
enum { CHUNKING = -2, FIRST_SLAB = -3 };

static rc_chunk_cache_key key_of(const rc_chunking *chunking, int64_t part) {
    return (rc_chunk_cache_key){{chunking->identity[0], chunking->identity[1]}, part};
}

/* Its pipeline is empty where there is nothing to vet. */
static bool find_chunking(rc_store *store, const rc_array *array, rc_chunking *chunking,
                          rc_error *error) {
    rc_chunk_cache *cache = rc_store_chunk_cache(store);
    *chunking = (rc_chunking){0};
    rc_chunking_identify(chunking, array);
    void *kept;
    rc_chunk_cache_answer answer =
        rc_chunk_cache_borrow(cache, key_of(chunking, CHUNKING), sizeof *chunking, true, &kept);
    if (!kept)
        return rc_fail_memory(error);
    hid_t dataset;
    bool ok = answer == RC_CHUNK_CACHE_READY || rc_store_enter_array(store, array, &dataset, error);
    if (ok && answer == RC_CHUNK_CACHE_EMPTY) {
        if (!rc_chunking_of(dataset, chunking))
            chunking->pipeline.count = 0;
        rc_store_leave(store);
        *(rc_chunking *)kept = *chunking;
        rc_chunk_cache_filled(cache, kept);
    }
    if (ok)
        *chunking = *(const rc_chunking *)kept;
    rc_chunk_cache_return(cache, kept);
    return ok;
}

static bool inflate_slab(rc_store *store, const rc_array *array, int64_t slab, rc_error *error) {
    const rc_chunking *chunking = array->chunking;
    rc_chunk_reader reader;
    uint8_t *out = malloc(chunking->bytes);
    bool ok = rc_chunk_reader_open(&reader, store, array, error) && (out || rc_fail_memory(error));
    for (int64_t column = 0; ok && column < chunking->columns; column++) {
        rc_stored_chunk chunk;
        ok = rc_chunk_fetch(&reader, slab * chunking->columns + column, &chunk, error) &&
             (!chunk.bytes.data || rc_chunk_decode(&reader, &chunk, out, error));
    }
    free(out);
    return rc_chunk_reader_close(&reader, ok, error);
}

static bool vet_slab(rc_store *store, const rc_array *array, int64_t slab, rc_error *error) {
    rc_chunk_cache *cache = rc_store_chunk_cache(store);
    void *mark;
    rc_chunk_cache_answer answer =
        rc_chunk_cache_borrow(cache, key_of(array->chunking, FIRST_SLAB - slab), 0, true, &mark);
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
    chunked.chunking = &chunking;
    if (array->whole)
        rows = (rc_rows){NULL, 0, chunking.extent[0]};
    for (int32_t done = 0, length; done < rows.count; done += length) {
        int64_t first = array->first_row + rc_rows_at(rows, done), height = chunking.chunk[0];
        length = rc_rows_run(rows, done);
        for (int64_t slab = first / height; slab * height < first + length; slab++)
            if (!vet_slab(store, &chunked, slab, error))
                return false;
    }
    return true;
}
