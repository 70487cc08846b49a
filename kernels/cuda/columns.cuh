/* How the dense kernel blends a tile: each thread keeps to one place in the row, its Column, and
 * walks down the targets. Narrow rows are bound by instructions rather than by memory, so the loop
 * counts in 32 bits and leaves what is not finite to a second one. */
#pragma once

#include "kernels/cuda/tiling.cuh"
#include "kernels/cuda/vector.cuh"

/* Keeps the compiler from working a pointer out again for each access. */
template <typename T> __device__ __forceinline__ T *settled(T *pointer) {
    asm("" : "+l"(pointer));
    return pointer;
}

/* One aligned vector. */
template <int Bytes> struct AlignedColumn {
    using Loaded = Bits<Bytes>;
    const Loaded *from;
    Loaded *to;
    bool exists;

    __device__ AlignedColumn(const char *rows, char *out, const Tiling &tiling, uint32_t,
                             uint32_t column)
        : from(settled((const Loaded *)rows + column)), to(settled((Loaded *)out + column)),
          exists(column < tiling.row_vectors) {
    }
    __device__ Loaded load(int32_t row) const {
        return __ldg(from + row);
    }
    __device__ void store(int32_t row, Loaded vector) const {
        store_global(to + row, vector);
    }
};

/* For half types in rows that are not aligned to 4 bytes: the two elements that share a word of the
 * output. Where only one of them is in the row, it reads the row's outer two and writes the one. */
struct PairColumn {
    using Loaded = uint32_t;
    const uint16_t *from;
    uint16_t *to;
    uint32_t shift; /* of the one */
    bool both, exists;

    __device__ PairColumn(const char *rows, char *out, const Tiling &tiling, uint32_t target,
                          uint32_t column) {
        int32_t first = 2 * column - ((uintptr_t)out / 2 + target * tiling.row_vectors) % 2;
        int32_t width = tiling.row_vectors, inside = clamp(first, 0, width - 2);
        from = settled((const uint16_t *)rows + inside);
        to = settled((uint16_t *)out + max(first, 0));
        shift = first > inside ? 16 : 0;
        both = first == inside;
        exists = first < width;
    }
    __device__ Loaded load(int32_t row) const {
        return __ldg(from + row) | (uint32_t)__ldg(from + row + 1) << 16;
    }
    __device__ void store(int32_t row, Loaded pair) const {
        if (both)
            *(uint32_t *)(to + row) = pair;
        else
            to[row] = (uint16_t)(pair >> shift);
    }
};

template <rc_dtype Dtype, typename Column>
__device__ __forceinline__ void blend_column(const Tiling &tiling, const Pick *picks, Column column,
                                             uint32_t first, uint32_t targets) {
    using Loaded = typename Column::Loaded;
    constexpr int COUNT = sizeof(Loaded) / sizeof(Element<Dtype>);
    int32_t row_vectors = tiling.row_vectors, pass = tiling.pass_targets;
    auto next_row = [=](Pick pick) { return pick.blends() ? pick.row + row_vectors : pick.row; };
    float check = 0;
#pragma unroll 1
    for (uint32_t target = first; target < targets; target += IN_FLIGHT * pass) {
        auto in_tile = [=](uint32_t i) { return i == 0 || target + i * pass < targets; };
        Loaded a[IN_FLIGHT], b[IN_FLIGHT];
        float weights[IN_FLIGHT];
#pragma unroll
        for (uint32_t i = 0; i < IN_FLIGHT; i++) {
            Pick pick = picks[in_tile(i) ? target + i * pass : target];
            weights[i] = pick.weight;
            a[i] = column.load(pick.row);
            b[i] = column.load(next_row(pick));
        }
#pragma unroll
        for (uint32_t i = 0; i < IN_FLIGHT; i++) {
            Loaded result = blend_finite<Dtype, Dtype, COUNT>(a[i], b[i], weights[i], check);
            if (in_tile(i))
                column.store((target + i * pass) * row_vectors, result);
        }
    }
#pragma unroll 1
    for (uint32_t target = first; check != 0 && target < targets; target += pass) {
        Pick pick = picks[target];
        Loaded a = column.load(pick.row), b = column.load(next_row(pick));
        column.store(target * row_vectors,
                     blend_non_finite<Dtype, Dtype, COUNT>(a, b, pick.weight));
    }
}
