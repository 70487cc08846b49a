/* What a dataset's creation list says of its storage, chunks and filters. Call these under the
 * lock. */
#pragma once

#include "daemon/containers/array.h"
#include "daemon/containers/chunks/geometry.h"
#include "daemon/containers/hdf5/library.h"

/* Why its bytes cannot be trusted, or NULL. */
const char *rc_storage_fault(hid_t creation);

/* Why its chunks cannot be read, or NULL. */
const char *rc_chunks_fault(rc_arena *arena, hid_t creation, size_t element);

/* Sets the array's `chunking` if we can read its chunks ourselves. Fails only without memory. */
bool rc_chunks_describe(rc_arena *arena, hid_t dataset, hid_t space, hid_t creation, size_t element,
                        rc_array *array);

/* Sets all before `identity`. False unless we can inflate its chunks. */
bool rc_chunking_of(hid_t dataset, rc_chunking *chunking);

/* As H5Pset_chunk, for a list that has been another dataset's. */
bool rc_chunks_set_shape(hid_t creation, int rank, const hsize_t *chunk, size_t element);
