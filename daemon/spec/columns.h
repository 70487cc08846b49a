/* A choice of columns, and the kinds of those that are not plain numbers. */
#pragma once

#include "kernels/program.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* As in Python: negative counts from the end, and `stop` is exclusive. */
typedef struct rc_column_range {
    int64_t start, stop;
    bool is_index; /* `start` alone */
    bool to_end;
} rc_column_range;

typedef struct rc_columns {
    const rc_column_range *ranges;
    size_t count; /* 0 keeps every column */
    int line;
} rc_columns;

/* The range in a row of `width` columns. Unlike Python, it refuses a slice that is empty or runs
 * past the end: that means that the row is not what was thought. */
bool rc_column_range_resolve(rc_column_range range, int64_t width, int64_t *start, int64_t *stop);

typedef struct rc_kind_spec {
    rc_column_range columns;
    rc_kind kind;
    int line;
    bool is_recognised; /* from the stream's values or name: no spec declares it */
} rc_kind_spec;

typedef struct rc_kinds_spec {
    const rc_kind_spec *entries;
    size_t count;
} rc_kinds_spec;

/* As a spec writes them, in the order of rc_kind, and then NULL. */
extern const char *const rc_kind_names[];
