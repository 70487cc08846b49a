/* How an array is cut into chunks.
 *
 * A slab is the chunks that hold the same rows, and a column is those that hold the same part of
 * each row. Chunk number `slab * columns + column` is stored at its full size, at an edge too. */
#pragma once

#include "daemon/base/identity.h"
#include "daemon/containers/chunks/filter.h"
#include "daemon/containers/row.h"

typedef struct rc_chunking {
    int rank;
    int32_t extent[RC_MAX_ROW_RANK + 1], chunk[RC_MAX_ROW_RANK + 1];
    size_t element;
    size_t bytes; /* of a chunk */
    int64_t slabs, columns;
    rc_pipeline pipeline;
    rc_identity identity;
    bool listable; /* its source can list the chunks' addresses quickly and rightly */
} rc_chunking;

/* Sets all up to `pipeline`, from `element`. Returns false for a chunk of 2 GiB or more. */
bool rc_chunking_shape(rc_chunking *chunking, int rank, const uint64_t *extent,
                       const uint64_t *chunk);

/* Where chunk `number` starts in the array. */
void rc_chunking_origin(const rc_chunking *chunking, int64_t number, uint64_t *origin);

static inline size_t rc_chunking_row_bytes(const rc_chunking *chunking) {
    size_t bytes = chunking->element;
    for (int axis = 1; axis < chunking->rank; axis++)
        bytes *= (size_t)chunking->extent[axis];
    return bytes;
}

/* The bytes of a chunk that belong to one row. */
static inline size_t rc_chunking_slice(const rc_chunking *chunking) {
    return chunking->bytes / (size_t)chunking->chunk[0];
}

/* Each moves `count` rows' share of a column, between slices of a chunk and whole rows. */
void rc_chunking_to_rows(const rc_chunking *chunking, int64_t column, const uint8_t *slices,
                         int32_t count, uint8_t *rows);
void rc_chunking_from_rows(const rc_chunking *chunking, int64_t column, const uint8_t *rows,
                           int32_t count, uint8_t *slices);
