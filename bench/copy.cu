#include "bench/copy.h"
#include "kernels/cuda/grid.cuh"

constexpr int THREADS = 256;

template <int PerThread> static __global__ void copy(uint4 *to, const uint4 *from, size_t count) {
    size_t first = (size_t)blockIdx.x * THREADS * PerThread + threadIdx.x;
    uint4 vectors[PerThread];
#pragma unroll
    for (int i = 0; i < PerThread; i++)
        vectors[i] = __ldg(from + min(first + i * THREADS, count - 1));
#pragma unroll
    for (int i = 0; i < PerThread; i++)
        if (first + i * THREADS < count)
            to[first + i * THREADS] = vectors[i];
}

cudaError_t launch_copy(void *to, const void *from, size_t bytes, int per_thread,
                        cudaStream_t stream) {
    auto kernel = per_thread == 1 ? copy<1> : per_thread == 2 ? copy<2> : copy<4>;
    size_t count = bytes / sizeof(uint4);
    return launch(kernel, divide_up<int64_t>(count, THREADS * per_thread), THREADS, 0, stream,
                  (uint4 *)to, (const uint4 *)from, count);
}
