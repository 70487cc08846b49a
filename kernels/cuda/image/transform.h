#pragma once

#include "kernels/image/recipe.h"

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Launches in `stream` of the current context, and neither waits nor allocates. */
cudaError_t rc_cuda_transform(const rc_image_job *job, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
