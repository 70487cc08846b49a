/* An array with some of its columns: what a stream or a clock reads. */
#ifndef RC_DATASET_VIEW_H
#define RC_DATASET_VIEW_H

#include "daemon/dataset/array.h"
#include "daemon/spec/spec.h"

typedef struct rc_view {
    rc_array array;
    const int32_t *columns; /* of the last axis; NULL keeps all */
    rc_row_type row;        /* with only those columns */
} rc_view;

bool rc_view_open(const rc_tree *tree, const char *group, const char *name, rc_columns columns,
                  rc_view *view, rc_error *error);
bool rc_view_read(rc_store *store, const rc_view *view, rc_rows rows, void *out, rc_error *error);

/* The rows before the trailing ones that are all NaN. */
bool rc_view_count_rows(rc_store *store, const rc_view *view, int32_t *rows, rc_error *error);

/* Exact for every type, since long double has at least 64 bits of precision. */
long double rc_element_at(const void *elements, rc_dtype dtype, size_t index);

#endif
