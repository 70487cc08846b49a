#pragma once

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The yardstick: a copy in 128-bit vectors, 1, 2 or 4 a thread. All is aligned to 16 bytes. */
cudaError_t launch_copy(void *to, const void *from, size_t bytes, int per_thread,
                        cudaStream_t stream);

#ifdef __cplusplus
}
#endif
