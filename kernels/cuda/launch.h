/* The kernels as the C host code sees them. Each function launches in `stream` of the current
 * context, and neither waits nor allocates. */
#pragma once

#include "kernels/backend.h"

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Fails if this build has no code that the GPU can run. */
cudaError_t rc_cuda_probe(void);

/* `job` has passed rc_dense_check() and is not empty. */
cudaError_t rc_cuda_resample_baseline(const rc_resample *job, cudaStream_t stream);
/* The same, but not for float64 data. */
cudaError_t rc_cuda_resample_optimized(const rc_resample *job, int multiprocessors,
                                       cudaStream_t stream);

/* The recipe's outputs are on the host, its other arrays on the device. The first two write the
 * plain outputs. The labels come with the staged outputs, if there are any, or else with those. */
cudaError_t rc_cuda_gather_baseline(const rc_recipe *recipe, rc_plan plan, cudaStream_t stream);
cudaError_t rc_cuda_gather_optimized(const rc_recipe *recipe, rc_plan plan, cudaStream_t stream);

/* What a recipe's programs need. Each has a kernel, which leaves out the code of those after it. */
typedef enum rc_cuda_column_ops {
    RC_CUDA_NUMBERS,
    RC_CUDA_TURNS,
    RC_CUDA_ANY_OPS /* matrices, spans and planes too */
} rc_cuda_column_ops;

cudaError_t rc_cuda_gather_staged(const rc_recipe *recipe, rc_plan plan, rc_cuda_column_ops ops,
                                  cudaStream_t stream);

#ifdef __cplusplus
}
#endif
