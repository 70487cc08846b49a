/* Chunked datasets without HDF5's filter pipeline. Private to this module.
 *
 * A slab is the chunks that hold the same rows, and a column is those that hold the same part of
 * each row. Chunk number `slab * columns + column` is stored at its full size, at an edge too. */
#ifndef RC_CONTAINERS_CHUNKS_CHUNKS_H
#define RC_CONTAINERS_CHUNKS_CHUNKS_H

#include "daemon/containers/chunks/codec.h"
#include "daemon/containers/hdf5/array.h"
#include "daemon/containers/hdf5/library.h"

typedef struct rc_chunking {
    int rank;
    int32_t extent[RC_MAX_ROW_RANK + 1], chunk[RC_MAX_ROW_RANK + 1];
    size_t element;
    size_t bytes; /* of a chunk */
    int64_t slabs, columns;
    rc_pipeline pipeline;
    uint64_t identity[2];
    bool listable; /* HDF5 gives its chunks' addresses quickly and rightly */
} rc_chunking;

/* geometry.c */

/* Sets all up to `pipeline`, from `element`. Returns false for a chunk of 2 GiB or more. */
bool rc_chunking_shape(rc_chunking *chunking, int rank, const hsize_t *extent,
                       const hsize_t *chunk);

/* Where chunk `number` starts in the dataset. */
void rc_chunking_origin(const rc_chunking *chunking, int64_t number, hsize_t *origin);

/* The bytes of a chunk that belong to one row. */
static inline size_t rc_chunking_slice(const rc_chunking *chunking) {
    return chunking->bytes / (size_t)chunking->chunk[0];
}

/* Each moves `count` rows' share of a column, between slices of a chunk and whole rows. */
void rc_chunking_to_rows(const rc_chunking *chunking, int64_t column, const uint8_t *slices,
                         int32_t count, uint8_t *rows);
void rc_chunking_from_rows(const rc_chunking *chunking, int64_t column, const uint8_t *rows,
                           int32_t count, uint8_t *slices);

/* properties.c. What takes an identifier needs the library taken. */

/* From a dataset's creation list: why its chunks cannot be read, or NULL. */
const char *rc_chunks_fault(rc_arena *arena, hid_t creation, size_t element);

/* Sets the array's `chunking` if we can read its chunks ourselves. Fails only without memory. */
bool rc_chunks_describe(rc_arena *arena, hid_t dataset, hid_t space, hid_t creation, size_t element,
                        rc_array *array);

/* As H5Pset_chunk, for a list that has been another dataset's. */
bool rc_chunks_set_shape(hid_t creation, int rank, const hsize_t *chunk, size_t element);

/* Sets all before `identity`. False unless we can inflate its chunks. */
bool rc_chunking_of(hid_t dataset, rc_chunking *chunking);
void rc_chunking_identify(rc_chunking *chunking, const rc_array *array);

/* vetting.c: fails if HDF5 must not be let to inflate the chunks of these rows. */
bool rc_chunks_validate(rc_store *store, const rc_array *array, rc_rows rows, rc_error *error);

/* reader.c */

/* One thread's way to an array's chunks. */
typedef struct rc_chunk_reader {
    rc_store *store;
    const rc_array *array;
    int fd;                             /* with `addresses`; otherwise -1 */
    struct rc_chunk_address *addresses; /* on loan from the chunk cache */
    rc_scratch stored;
    rc_coder coder;
} rc_chunk_reader;

/* Close it after a failure too. Closing fails if `ok` is false, or the file has changed. */
bool rc_chunk_reader_open(rc_chunk_reader *reader, rc_store *store, const rc_array *array,
                          rc_error *error);
bool rc_chunk_reader_close(rc_chunk_reader *reader, bool ok, rc_error *error);

/* A chunk as the file has it, valid until the next fetch. */
typedef struct rc_stored_chunk {
    int64_t number;
    rc_span bytes;    /* none if it was never written */
    uint32_t skipped; /* filters */
} rc_stored_chunk;

bool rc_chunk_fetch(rc_chunk_reader *reader, int64_t number, rc_stored_chunk *chunk,
                    rc_error *error);
bool rc_chunk_decode(rc_chunk_reader *reader, const rc_stored_chunk *chunk, uint8_t *out,
                     rc_error *error);

/* Where the file has the chunk as whole rows without a filter; or -1. */
int64_t rc_chunk_verbatim_at(const rc_chunk_reader *reader, int64_t number);

/* As rc_bytes_prefetch, for the chunks of these rows of the dataset. */
void rc_chunks_prefetch(const rc_chunk_reader *reader, int64_t first, int64_t count);

/* rows.c: rc_array_read for an array with `chunking`. */
bool rc_chunks_read_rows(rc_store *store, const rc_array *array, rc_rows rows, uint8_t *out,
                         rc_error *error);

/* hdf5/array_rows.c. `first` counts from the dataset's start. */
void rc_rows_error(const rc_array *array, int64_t first, int64_t count, const char *reason,
                   rc_error *error);
#define rc_rows_fail(...) (rc_rows_error(__VA_ARGS__), false)

/* Fails if the array's files are not what they were, which explains any other failure. */
bool rc_array_check(const rc_array *array, int fd, rc_error *error);

/* For an array with an `offset`. */
bool rc_rows_read_from(int fd, const rc_array *array, rc_rows rows, char *out, rc_error *error);

/* Has the kernel start reading these bytes. */
void rc_bytes_prefetch(int fd, int64_t offset, int64_t size);

#endif
