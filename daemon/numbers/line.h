/* A line: the last axis of one or more streams' rows, joined, with each column's declared kind. */
#ifndef RC_NUMBERS_LINE_H
#define RC_NUMBERS_LINE_H

#include "daemon/dataset/index.h"

typedef struct rc_column {
    rc_source source; /* of the number or the whole rotation that it belongs to */
    uint8_t place;    /* within that rotation; 0 for a number */
} rc_column;

/* Starts out zeroed. */
typedef struct rc_line {
    rc_column *columns;
    int32_t count;
} rc_line;

/* Where faults are reported, and memory comes from. */
typedef struct rc_spec_context {
    const rc_spec *spec;
    rc_arena *arena;
    rc_error *error;
} rc_spec_context;

/* Appends the columns of a stream, to a line that has room for them. */
bool rc_line_add(rc_spec_context context, rc_line *line, const rc_stream_spec *stream,
                 const rc_row_type *row, int32_t part);

/* Lists the chosen columns of a row of `width` in their order, each at most once. `what` names the
 * row in messages. */
bool rc_columns_list(rc_spec_context context, rc_columns columns, int32_t width, const char *what,
                     const int32_t **list, int32_t *count);

#endif
