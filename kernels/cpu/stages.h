/* A program's column ops on the host. */
#pragma once

#include "kernels/column_op.h"
#include "kernels/cpu/row.h"

/* Consecutive steps of one sample. */
typedef struct rc_window {
    const rc_program *program;
    rc_readings readings; /* [step_count][part_count] */
    rc_readings before;   /* the own parts a step earlier; none at the output's first step */
    rc_readings bases;
    int32_t step_count, part_count, lines;
    rc_row_writer *write_row;
} rc_window;

/* Where a window goes. `first` and the strides are in elements. */
typedef struct rc_sheet {
    void *memory;
    rc_dtype dtype;
    int64_t first, step_stride, line_stride, column_stride;
} rc_sheet;

/* Writes `count` of the program's column ops from `first` on. */
void rc_cpu_write_column_ops(const rc_window *window, int32_t first, int32_t count, rc_sheet sheet);
