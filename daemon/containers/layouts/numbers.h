/* The numbers that may mark episodes: those of an array, or of one field of a table. */
#pragma once

#include "daemon/containers/layouts/tree.h"

typedef struct rc_numbers {
    rc_array array;
    rc_dtype dtype;
    int64_t width;         /* numbers in a row */
    size_t offset, stride; /* of each in the array's bytes */
} rc_numbers;

/* Sets the rest from `numbers->array`, or fails if that has none. `field` may be NULL. */
bool rc_numbers_choose(const rc_tree *tree, const char *field, rc_numbers *numbers,
                       rc_error *error);

/* `width` values of `dtype` for each row. A field must have one number. */
bool rc_numbers_read(const rc_tree *tree, const rc_numbers *numbers, rc_rows rows, void *out,
                     rc_error *error);
