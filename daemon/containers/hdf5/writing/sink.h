/* A dataset of an output file that differs from its source in the length of one axis. */
#pragma once

#include "daemon/containers/hdf5/writing/output_file.h"

typedef struct rc_sink {
    const rc_output_file *target;
    const char *path;
    int64_t dataset, type; /* hid_t; the type is that of the rows in memory */
    int32_t rows;
    size_t row_bytes;
    int32_t slab_rows; /* of its chunks; 1 without any */
    bool is_variable;  /* rows point to memory of their own */
    bool has_attributes;
    const struct rc_chunking *chunking; /* if its chunks are made outside HDF5 */
} rc_sink;

/* Chunks lose rows until a slab has at most `slab_bytes`. Close it after a failure too. */
bool rc_sink_open(rc_sink *sink, const rc_output_file *target, const rc_array *source, int axis,
                  int32_t length, size_t slab_bytes, rc_arena *arena, rc_error *error);

/* A dataset that the source lacks, of one bool a row as h5py stores those. */
bool rc_sink_open_bools(rc_sink *sink, const rc_output_file *target, const char *path,
                        int32_t length, rc_error *error);
bool rc_sink_close(rc_sink *sink, bool ok, rc_error *error);

/* Rows of any type as the sink takes them. Release them after a failure too. */
bool rc_sink_read_source(const rc_sink *sink, const rc_array *source, rc_rows rows, void *out,
                         rc_error *error);
void rc_sink_release(const rc_sink *sink, void *rows, int32_t count);

/* With `chunking` the rows make whole slabs, or end with the last. */
bool rc_sink_write(const rc_sink *sink, int32_t first, int32_t count, const void *rows,
                   rc_error *error);

/* One row of an array. */
typedef struct rc_row_origin {
    const rc_array *array;
    int32_t row;
} rc_row_origin;

/* Whether the array's chunks cut a row as the sink's would, with the same filters. */
bool rc_chunks_are_alike(const rc_array *a, const rc_array *b);

/* For a sink with `chunking`: how many chunks a row is cut into, and the size of each chunk. */
int64_t rc_sink_columns(const rc_sink *sink);
size_t rc_sink_chunk_bytes(const rc_sink *sink);

/* Writes these columns of whole slabs, straight from the chunks of arrays that are alike. No row is
 * ever put together, and a chunk that stays as it is is not even inflated. */
bool rc_sink_copy_columns(const rc_sink *sink, int64_t first_column, int64_t end_column,
                          int32_t first, int32_t count, const rc_row_origin *origins,
                          rc_error *error);
