/* The form of a row, and a choice of rows. */
#pragma once

#include "proto/dtype.h"

#include <stdint.h>
#include <string.h>

enum { RC_MAX_ROW_RANK = 8 };

typedef struct rc_row_type {
    rc_dtype dtype;
    int rank;
    int64_t shape[RC_MAX_ROW_RANK];
    int64_t elements; /* at least 1; a row is under 2 GiB */
} rc_row_type;

static inline size_t rc_row_bytes(const rc_row_type *row) {
    return (size_t)row->elements * rc_dtype_size(row->dtype);
}

static inline int64_t rc_row_last_axis(const rc_row_type *row) {
    return row->rank ? row->shape[row->rank - 1] : 1;
}

/* Returns why the row cannot have this further axis, or NULL. */
const char *rc_row_add_axis(rc_row_type *row, uint64_t length);

bool rc_row_same_shape(const rc_row_type *a, const rc_row_type *b);
bool rc_row_is_image(const rc_row_type *row);

/* Makes every true a 1. NumPy keeps any byte in a bool, such as 255 in a mask from Pillow. */
void rc_rows_settle_bools(const rc_row_type *row, int32_t count, void *rows);

/* Exact for every type, since long double has at least 64 bits of precision. */
long double rc_element_at(const void *elements, rc_dtype dtype, size_t index);

/* As a double, and quick for the usual floats. */
static inline double rc_element_double(const void *elements, rc_dtype dtype, size_t index) {
    float narrow;
    double wide;
    if (dtype == RC_FLOAT32) {
        memcpy(&narrow, (const char *)elements + index * sizeof narrow, sizeof narrow);
        return narrow;
    }
    if (dtype != RC_FLOAT64)
        return (double)rc_element_at(elements, dtype, index);
    memcpy(&wide, (const char *)elements + index * sizeof wide, sizeof wide);
    return wide;
}

/* The distance between neighbouring floats of this magnitude; 0 for other types. */
long double rc_dtype_resolution(rc_dtype dtype, long double magnitude);

/* Rounds to the nearest value. Returns false, and stores nothing, beyond an integer type's range.
 */
bool rc_element_set(void *elements, rc_dtype dtype, size_t index, long double value);

/* `count` rows: those listed, or without a list those from `first` on. */
typedef struct rc_rows {
    const int32_t *list;
    int32_t first, count;
} rc_rows;

static inline int32_t rc_rows_at(rc_rows rows, int32_t index) {
    return rows.list ? rows.list[index] : rows.first + index;
}

/* At most `count` of them, from `index` on. */
static inline rc_rows rc_rows_part(rc_rows rows, int32_t index, int32_t count) {
    count = count < rows.count - index ? count : rows.count - index;
    return rows.list ? (rc_rows){rows.list + index, 0, count}
                     : (rc_rows){NULL, rows.first + index, count};
}

/* Gathers these of `all` rows. */
void rc_rows_copy(const void *all, size_t row_bytes, rc_rows rows, void *out);

/* How many of the rows from `index` on follow each other. */
int32_t rc_rows_run(rc_rows rows, int32_t index);
