/* The fused ops that an output's numbers pass last. */
#ifndef RC_SPEC_OPS_H
#define RC_SPEC_OPS_H

#include "kernels/ops/job.h"

typedef enum rc_op_array {
    RC_ARRAY_OTHER, /* `scale` or `residual` */
    RC_ARRAY_WEIGHT,
    RC_ARRAY_BIAS,
    RC_ARRAY_COUNT
} rc_op_array;

typedef struct rc_array_spec {
    const char *key;
    const char *file, *path; /* NULL where the array is not given */
    int line;
} rc_array_spec;

typedef struct rc_op_spec {
    rc_op op;
    rc_array_spec arrays[RC_ARRAY_COUNT];
    float number; /* `scale` or `eps` */
    rc_activation activation;
    int32_t heads;
    int line;
} rc_op_spec;

typedef struct rc_ops_spec {
    const rc_op_spec *list;
    int32_t count;
} rc_ops_spec;

#endif
