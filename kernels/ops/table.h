/* How the back ends find an op's code. */
#ifndef RC_KERNELS_OPS_TABLE_H
#define RC_KERNELS_OPS_TABLE_H

#include "kernels/ops/job.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rc_cpu_op rc_cpu_op;
typedef struct rc_cuda_op rc_cuda_op;

/* The job has passed rc_op_check() and is not empty. */
typedef bool rc_cpu_kernel(const rc_cpu_op *call, rc_error *error);
typedef bool rc_cuda_kernel(const rc_cuda_op *call, rc_error *error);

rc_cpu_kernel rc_cpu_silu_mul, rc_cpu_relu_scale, rc_cpu_layer_norm, rc_cpu_softmax, rc_cpu_linear,
    rc_cpu_attention;
rc_cuda_kernel rc_cuda_silu_mul, rc_cuda_relu_scale, rc_cuda_layer_norm, rc_cuda_softmax,
    rc_cuda_linear, rc_cuda_attention;

typedef struct rc_op_entry {
    const char *name;
    unsigned needs; /* the arrays that it cannot do without, beside `x` and `out` */
    rc_cpu_kernel *cpu;
    rc_cuda_kernel *cuda; /* NULL in a build without CUDA */
} rc_op_entry;

const rc_op_entry *rc_op_find(rc_op op);

/* Fails with RC_ERROR_USAGE on a wrong type, size or pointer. */
bool rc_op_check(const rc_op_job *job, rc_error *error);
bool rc_op_is_empty(const rc_op_job *job);

/* The same work of an elementwise op as one long row, if its rows follow each other. */
rc_op_job rc_op_flatten(const rc_op_job *job);

#ifdef __cplusplus
}
#endif

#endif
