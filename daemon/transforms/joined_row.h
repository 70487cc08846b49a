/* A line: the last axis of one or more streams' rows, joined, with each column's kind. */
#pragma once

#include "daemon/dataset/index/index.h"

typedef struct rc_column {
    rc_source source; /* of the number or the whole rotation that it belongs to */
    uint8_t position; /* within that rotation; 0 for a number */
    bool is_declared; /* otherwise its kind is plain, or was recognised */
} rc_column;

/* Starts out zeroed. */
typedef struct rc_joined_row {
    rc_column *columns;
    int32_t count;
} rc_joined_row;

/* Where faults are reported, and memory comes from. */
typedef struct rc_spec_context {
    const rc_spec *spec;
    rc_arena *arena;
    rc_error *error;
} rc_spec_context;

/* One stream's share of a line. */
typedef struct rc_joined_row_part {
    const rc_stream_spec *spec;
    const rc_row_type *row; /* as it is stored */
    rc_kinds_spec kinds;    /* the spec's, and any that were recognised */
    int32_t columns;        /* the row's last axis, or its last two */
    int32_t number;         /* as in rc_source.part */
} rc_joined_row_part;

/* Appends its columns, to a line that has room for them. A recognised matrix keeps a line for each
 * of its rows, and then has all the part's columns. */
bool rc_joined_row_add(rc_spec_context context, rc_joined_row *line, rc_joined_row_part part);

/* Lists the chosen columns of a row of `width` in their order, each at most once. `what` names the
 * row in messages. */
bool rc_columns_list(rc_spec_context context, rc_columns columns, int32_t width, const char *what,
                     const int32_t **list, int32_t *count);
