/* Turns `fields` and `columns` into the numbers to take from an array's rows. */
#pragma once

#include "daemon/containers/container.h"

/* One number of a record, which is a table's record or any other array's last axis. */
typedef struct rc_view_cell {
    int32_t offset; /* in bytes */
    int32_t dtype;  /* rc_dtype */
} rc_view_cell;

typedef struct rc_cell_choice {
    rc_array *array; /* its `path` gains the field */
    rc_row_type row; /* the array's, and then the one that the cells make */
    const rc_view_cell *cells;
    int32_t cell_count;
} rc_cell_choice;

/* `field` may be NULL. */
bool rc_cells_choose(const rc_input *input, const char *field, const rc_source_spec *source,
                     rc_cell_choice *choice, rc_error *error);
