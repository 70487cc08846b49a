/* The fused ops by their definitions, in float64. It shares no code with the kernels. */
#pragma once

#include "kernels/ops/job.h"

typedef enum tested_op { SILU_MUL, RELU_SCALE, LAYER_NORM, SOFTMAX, LINEAR, ATTENTION } tested_op;

typedef struct expected {
    double value;
    double size; /* of the terms behind it, which rounding errors grow with */
} expected;

/* Row `row` of the result, counted through all items and heads. The job's arrays are doubles. */
void expect_row(tested_op op, const rc_op_job *job, int64_t row, expected *result);
