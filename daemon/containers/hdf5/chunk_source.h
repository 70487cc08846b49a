/* Gives a dataset's chunks to chunks/reader.h, which inflates them outside HDF5's lock. */
#pragma once

#include "daemon/containers/array.h"
#include "daemon/containers/chunks/reader.h"
#include "daemon/containers/hdf5/library.h"

/* Not yet open. The array has `chunking`. */
rc_chunk_reader rc_hdf5_chunk_reader(rc_store *store, const rc_array *array);

/* As rc_chunking_origin, in HDF5's type. */
void rc_hdf5_chunk_origin(const rc_chunking *chunking, int64_t number, hsize_t *origin);

/* HDF5 inflates a chunk to any size that its bytes ask for, and then trusts it to have the size of
 * its shape. So before HDF5 reads rows, this inflates each of their chunks once. */
bool rc_chunks_validate(rc_store *store, const rc_array *array, rc_rows rows, rc_error *error);
