/* What the GPU's ops share between their C and their CUDA. Each function launches in the call's
 * stream, and neither waits nor allocates. */
#pragma once

#include "kernels/ops/op.h"

#ifdef __cplusplus
extern "C" {
#endif

#include "kernels/cuda/driver.h"

typedef struct rc_blas rc_blas;

typedef struct rc_op_device {
    int multiprocessors;
    void *encode_tensor_map;   /* the driver's; NULL where the Hopper kernels cannot run */
    bool starts_kernels_early; /* the driver can, in a graph too */
    rc_blas *blas;
} rc_op_device;

struct rc_cuda_op {
    const rc_op_job *job;
    const rc_op_device *device;
    cudaStream_t stream;
};

/* The job's activation of `x`, times `other` or `number`. Here `out` may be `x`. */
cudaError_t rc_cuda_activate(const rc_cuda_op *call);

/* For any job on any GPU. */
cudaError_t rc_cuda_linear_mma(const rc_cuda_op *call);
cudaError_t rc_cuda_attention_mma(const rc_cuda_op *call);

/* For half types in arrays aligned to 16 bytes. They return false, having launched nothing, for a
 * job or a GPU that does not suit them. */
bool rc_cuda_linear_hopper(const rc_cuda_op *call, cudaError_t *status);
bool rc_cuda_attention_hopper(const rc_cuda_op *call, cudaError_t *status);

static inline bool rc_op_launched(cudaError_t status, rc_error *error) {
    return rc_cuda_ok(status, "launch its kernel", error);
}

#ifdef __cplusplus
}
#endif
