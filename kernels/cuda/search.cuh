/* Searches for the last stamp at or before a time; with no such stamp they give the first.
 * Indices are bounded by counts alone, so stamps that are unsorted or NaN cannot lead them astray.
 */
#pragma once

#include "kernels/cuda/grid.cuh"
#include "kernels/pick.h"

template <typename T> __device__ __forceinline__ T load_shared(uint32_t address) {
    return *(const T *)__cvta_shared_to_generic(address);
}

/* Bisects up to 4096 stamps in shared memory, by their addresses there. With its strides worked out
 * on the host, a probe costs four instructions. */
struct Bisection {
    static constexpr int LEVELS = 12;
    uint32_t strides[LEVELS]; /* in bytes; those left over are 0 */

    static Bisection of(uint32_t count, uint32_t stamp_bytes) {
        Bisection bisection;
        for (int level = 0; level < LEVELS; level++, count -= count / 2)
            bisection.strides[level] = count / 2 * stamp_bytes;
        return bisection;
    }

    template <typename Time> __device__ uint32_t search(uint32_t at, Time time) const {
#pragma unroll
        for (int level = 0; level < LEVELS; level++) {
            if (level >= 6 && level % 3 == 0 && strides[level] == 0)
                break;
            uint32_t probe = at + strides[level];
            at = load_shared<Time>(probe) <= time ? probe : at;
        }
        return at;
    }
};

/* For global memory, where each probe is a long trip. Clocks are mostly regular, so it goes where
 * the mean rate points, and turns to halving only if a few such guesses fail. */
template <typename Time>
__device__ __forceinline__ uint32_t search_by_rate(const Time *stamps, uint32_t count, Time time) {
    constexpr int GUESSES = 6;
    int32_t low = 0, high = (int32_t)count - 1, row = 0;
    Time before = __ldg(stamps);
    float rate = __fdividef((float)high, (float)(__ldg(stamps + high) - before));
#pragma unroll 1
    for (int probes = 0; low < high; probes++) {
        /* The conversion saturates, and gives 0 for NaN. */
        int32_t ahead = __float2int_rd((float)(time - before) * rate);
        row = probes < GUESSES ? row + clamp(ahead, low - row, high - 1 - row)
                               : low + (high - low) / 2;
        before = __ldg(stamps + row);
        if (__ldg(stamps + row + 1) <= time)
            low = row + 1;
        else if (before <= time)
            return row;
        else
            high = row - 1;
    }
    return low;
}

/* rc_pick_at(), with that search. */
__device__ __forceinline__ rc_pick pick_at(const rc_track &track, rc_target target) {
    const rc_clock &clock = track.clock;
    return rc_pick_near(&track, target,
                        clock.stamps ? search_by_rate(clock.stamps, clock.count, target.time)
                                     : rc_clock_row(&clock, target.time));
}
