/* A new HDF5 file in the likeness of an old one. Paths are the same in both. Any thread may call
 * these. A failure of the disk is RC_ERROR_RESOURCE. */
#ifndef RC_CONTAINERS_HDF5_WRITING_OUTPUT_FILE_H
#define RC_CONTAINERS_HDF5_WRITING_OUTPUT_FILE_H

#include "daemon/base/atomic_file.h"
#include "daemon/containers/hdf5/array.h"
#include "daemon/containers/hdf5/tree.h"

typedef struct rc_output_file {
    rc_store *store;
    const rc_file *source;
    rc_atomic_file *output;
    struct rc_write_driver *driver;
    int64_t handle; /* an hid_t */
} rc_output_file;

/* Has the source's user block and root attributes, and is otherwise empty. */
bool rc_output_file_open(rc_output_file *target, rc_store *store, const rc_file *source,
                         rc_atomic_file *output, rc_error *error);

/* Fails if `ok` is false too. */
bool rc_output_file_close(rc_output_file *target, bool ok, rc_error *error);

/* With its attributes, but empty. */
bool rc_output_file_add_group(const rc_output_file *target, const char *group, rc_error *error);
bool rc_output_file_remove(const rc_output_file *target, const char *path, rc_error *error);

/* Writes over a dataset of one number a row that it has copied. Fails if its type cannot hold them.
 */
bool rc_output_file_overwrite(const rc_output_file *target, const rc_array *array,
                              const double *values, rc_error *error);

/* Each keeps the type that the attribute has, if that can hold the value. */
bool rc_output_file_set_number(const rc_output_file *target, const char *path, const char *name,
                               double value, rc_error *error);
bool rc_output_file_set_text(const rc_output_file *target, const char *path, const char *name,
                             const char *text, rc_error *error);

/* Makes each attribute of `path` that states a rate state `hz`. The tree is of the source. */
bool rc_metadata_rewrite(const rc_tree *tree, const rc_output_file *target, const char *path,
                         double hz, rc_error *error);

/* The rest is for this folder alone. An int64_t is an hid_t. */

/* The error for the HDF5 call that has just failed. */
void rc_writing_error(const rc_output_file *target, const char *path, rc_error *error);
#define rc_writing_fail(...) (rc_writing_error(__VA_ARGS__), false)

/* Fails if any write so far has. */
bool rc_writing_check(const rc_output_file *target, rc_error *error);

/* Both under the lock. */
bool rc_attributes_copy(const rc_output_file *target, const char *path, int64_t from, int64_t to,
                        rc_error *error);
bool rc_refuse_references(const rc_output_file *target, const char *path, int64_t type,
                          rc_error *error);

/* copy.c */

typedef enum rc_treatment {
    RC_TREAT_AS_IS,  /* copy it; a soft link stays one */
    RC_TREAT_FOLLOW, /* copy what it leads to */
    RC_TREAT_DONE    /* the visitor has seen to it */
} rc_treatment;

typedef bool rc_output_file_visitor(void *context, const char *path, rc_node_kind kind,
                                    rc_treatment *treatment, rc_error *error);

/* Copies what is below `group`, which the output file already has, in the order of its making. */
bool rc_output_file_copy(const rc_output_file *target, const char *group,
                         rc_output_file_visitor *visit, void *context, rc_error *error);

/* sink.c */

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
typedef struct rc_origin {
    const rc_array *array;
    int32_t row;
} rc_origin;

/* Whether the array's chunks cut a row as the sink's would, with the same filters. */
bool rc_chunks_are_alike(const rc_array *a, const rc_array *b);

/* For a sink with `chunking`: how many chunks a row is cut into, and the size of each chunk. */
int64_t rc_sink_columns(const rc_sink *sink);
size_t rc_sink_chunk_bytes(const rc_sink *sink);

/* Writes these columns of whole slabs, straight from the chunks of arrays that are alike. No row is
 * ever put together, and a chunk that stays as it is is not even inflated. */
bool rc_sink_copy_columns(const rc_sink *sink, int64_t first_column, int64_t end_column,
                          int32_t first, int32_t count, const rc_origin *origins, rc_error *error);

#endif
