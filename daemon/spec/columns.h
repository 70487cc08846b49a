/* A choice of columns, as the spec gives it. */
#ifndef RC_SPEC_COLUMNS_H
#define RC_SPEC_COLUMNS_H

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

#endif
