/* Sizing grids, launching them, and finding one's place in them. */
#pragma once

#include "kernels/shared.h"

#include <stdint.h>

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffff;

template <typename T> RC_SHARED T divide_up(T count, T size) {
    return (count + size - 1) / size;
}

template <typename T> RC_SHARED T clamp(T value, T low, T high) {
    return value < low ? low : value > high ? high : value;
}

/* Whole warps for `items`, at most `limit` threads. */
RC_SHARED int threads_for(int64_t items, int limit) {
    return (int)clamp<int64_t>(divide_up<int64_t>(items, WARP) * WARP, WARP, limit);
}

/* The largest power of two, up to 16, that divides every number or-ed into `bits`. */
RC_SHARED int alignment_of(uint64_t bits) {
    unsigned low = (unsigned)bits | 16;
    return (int)(low & (0 - low));
}

/* Division by one multiplication. Exact while dividend * divisor is under 2^31. */
struct SmallDivisor {
    uint32_t reciprocal;

    SmallDivisor() = default;
    __host__ __device__ explicit SmallDivisor(uint32_t divisor)
        : reciprocal(0x7fffffffu / divisor + 1) {
    }
    __device__ uint32_t divide(uint32_t dividend) const {
        return __umulhi(2 * dividend, reciprocal);
    }
};

/* The compiler cannot tell by itself where a pointer that it reads from memory leads. */
template <typename T> __device__ __forceinline__ void store_global(T *place, T value) {
    __builtin_assume(__isGlobal(place));
    *place = value;
}

__device__ __forceinline__ void prefetch_to_l2(const void *address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/* Unlike <<< >>>, this returns the launch's own status and never an earlier call's. */
template <typename... Arguments>
cudaError_t launch(void (*kernel)(Arguments...), dim3 grid, int threads, size_t shared_bytes,
                   cudaStream_t stream, Arguments... arguments) {
    if (grid.x == 0)
        return cudaSuccess;
    void *pointers[] = {&arguments...};
    return cudaLaunchKernel((const void *)kernel, grid, threads, pointers, shared_bytes, stream);
}
