/* The search for the last stamp at or before a time; with no such stamp it gives the first.
 * Indices are bounded by counts alone, so stamps that are unsorted or NaN cannot lead it astray. */
#ifndef RC_KERNELS_CUDA_SEARCH_CUH
#define RC_KERNELS_CUDA_SEARCH_CUH

#include "kernels/cuda/grid.cuh"

/* Searches the `span` stamps from `row`, of which those past `last` do not exist. */
template <typename Time>
__device__ __forceinline__ uint32_t bisect(const Time *stamps, uint32_t row, uint32_t span,
                                           uint32_t last, Time time) {
#pragma unroll 1
    for (; span > 1; span -= span / 2) {
        uint32_t probe = min(row + span / 2, last);
        row = stamps[probe] <= time ? probe : row;
    }
    return row;
}

/* All lanes call it with the same stamps, each with a time of its own. Together they load 32 evenly
 * spaced pivots at once and search those by shuffles, so five levels cost one trip to memory. */
template <typename Time>
__device__ __forceinline__ uint32_t warp_search(const Time *stamps, uint32_t count, Time time) {
    uint32_t last = count - 1, spacing = last / WARP + 1;
    Time pivot = stamps[min(threadIdx.x % WARP * spacing, last)];
    uint32_t lane = 0;
#pragma unroll
    for (uint32_t half = WARP / 2; half > 0; half /= 2)
        lane += __shfl_sync(ALL_LANES, pivot, lane + half) <= time ? half : 0;
    return bisect(stamps, min(lane * spacing, last), spacing, last, time);
}

#endif
