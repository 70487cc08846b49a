/* The description of an op: its keys in a spec, its shapes and its kernels. Each op's file in this
 * folder defines one, and table.c lists them. */
#pragma once

#include "kernels/ops/job.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum rc_op_array {
    RC_ARRAY_OTHER, /* broadcasts to a sample */
    RC_ARRAY_WEIGHT,
    RC_ARRAY_BIAS,
    RC_ARRAY_COUNT
} rc_op_array;

/* Which field of the job a key's value goes to. */
typedef enum rc_op_field {
    RC_FIELD_OTHER = RC_ARRAY_OTHER,
    RC_FIELD_WEIGHT = RC_ARRAY_WEIGHT,
    RC_FIELD_BIAS = RC_ARRAY_BIAS,
    RC_FIELD_NUMBER,
    RC_FIELD_NUMBER_OR_OTHER,
    RC_FIELD_ACTIVATION,
    RC_FIELD_HEADS
} rc_op_field;

enum { RC_MAX_OP_KEYS = 6 };

typedef struct rc_op_key {
    const char *name;
    rc_op_field field;
    bool required;
    double least, most, fallback; /* of a number, or of heads */
} rc_op_key;

typedef struct rc_op_shape {
    const int64_t *axes; /* NULL for an array that is not given */
    int rank;
} rc_op_shape;

/* An op in a spec, and what reaches it. */
typedef struct rc_op_shapes {
    rc_op_shape sample, arrays[RC_ARRAY_COUNT];
    bool has_steps; /* as the sample's first axis */
    int32_t heads;
    /* The elements in a row of `x` and of `out`. Both start as the sample's last axis. If they end
     * up different, `width_out` replaces that axis. */
    int64_t width_in, width_out;
    rc_op_array at_fault; /* starts as RC_ARRAY_COUNT, which stands for the sample */
} rc_op_shapes;

typedef struct rc_cpu_op rc_cpu_op;   /* kernels/ops/tasks.h */
typedef struct rc_cuda_op rc_cuda_op; /* kernels/cuda/ops/call.h */

/* The job has passed rc_op_check() and is not empty. */
typedef bool rc_cpu_kernel(const rc_cpu_op *call, rc_error *error);
typedef bool rc_cuda_kernel(const rc_cuda_op *call, rc_error *error);

/* With only `name` and `cpu`, an op has no keys and its rows keep their width. */
typedef struct rc_op {
    const char *name;
    rc_op_key keys[RC_MAX_OP_KEYS];
    bool takes_scalars; /* a sample needs no axis, since each number is a row by itself */
    bool needs_other, needs_weight;
    bool attends; /* its job has items, heads, keys and values, and in a spec the steps' mask */

    /* Sets the widths. Returns NULL, or the end of "NAME takes ...", or for an array that is at
     * fault the end of "it must ...". */
    const char *(*fit)(rc_op_shapes *shapes);
    /* Completes a job that has the keys' values, and the rows of `samples` in `x` and `out`. */
    void (*arrange)(rc_op_job *job, int64_t samples);

    rc_cpu_kernel *cpu;
    rc_cuda_kernel *cuda; /* RC_IF_CUDA(...) */
} rc_op;

#ifdef RC_HAVE_CUDA
#define RC_IF_CUDA(kernel) kernel
#else
#define RC_IF_CUDA(kernel) NULL
#endif

/* For `fit` to return. */
static inline const char *rc_op_blame(rc_op_shapes *shapes, rc_op_array array, const char *wanted) {
    shapes->at_fault = array;
    return wanted;
}

#ifdef __cplusplus
}
#endif
