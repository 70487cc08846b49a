/* An HDF5 dataset of numbers whose first axis is time. */
#ifndef RC_DATASET_ARRAY_H
#define RC_DATASET_ARRAY_H

#include "daemon/dataset/tree.h"
#include "proto/dtype.h"

enum { RC_MAX_ROW_RANK = 8 };

typedef struct rc_row_type {
    rc_dtype dtype;
    int rank;
    int64_t shape[RC_MAX_ROW_RANK];
    int64_t elements; /* at least 1; a row is under 2 GiB */
} rc_row_type;

typedef struct rc_array {
    const rc_file *file;
    const rc_file *holder; /* of the bytes: `file`, unless an external link leads elsewhere */
    const char *path;
    rc_row_type row;
    int32_t rows;
    int64_t offset; /* in `holder`, where the rows lie there as in memory; otherwise -1 */
} rc_array;

/* `count` rows: those listed, or without a list those from `first` on. */
typedef struct rc_rows {
    const int32_t *list;
    int32_t first, count;
} rc_rows;

static inline int32_t rc_rows_at(rc_rows rows, int32_t index) {
    return rows.list ? rows.list[index] : rows.first + index;
}

static inline size_t rc_row_bytes(const rc_row_type *row) {
    return (size_t)row->elements * rc_dtype_size(row->dtype);
}

/* Refuses, by name, whatever it could not read exactly. */
bool rc_array_open(const rc_tree *tree, const char *group, const char *name, rc_array *array,
                   rc_error *error);

/* Gives the bytes that the file had when it was opened, in the host's order, or fails. */
bool rc_array_read(rc_store *store, const rc_array *array, rc_rows rows, void *out,
                   rc_error *error);

#endif
