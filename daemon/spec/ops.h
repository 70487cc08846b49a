/* The fused ops that an output's numbers pass last. */
#ifndef RC_SPEC_OPS_H
#define RC_SPEC_OPS_H

#include "kernels/ops/table.h"

typedef struct rc_array_spec {
    const char *key;
    const char *file, *path; /* NULL where the array is not given */
    int line;
} rc_array_spec;

typedef struct rc_op_spec {
    int32_t op; /* its row in the table */
    rc_array_spec arrays[RC_ARRAY_COUNT];
    float number;
    rc_activation activation;
    int32_t heads;
    int line;
} rc_op_spec;

typedef struct rc_ops_spec {
    const rc_op_spec *list;
    int32_t count;
} rc_ops_spec;

#endif
