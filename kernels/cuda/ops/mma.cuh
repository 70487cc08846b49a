/* Tensor cores as every GPU from sm_80 on has them: tiles in shared memory, and products by warps.
 * One step of a product takes 32 bytes of depth, which makes the three types alike. */
#pragma once

#include "kernels/cuda/ops/fetch.cuh"
#include "kernels/cuda/ops/sums.cuh"

constexpr int STEP_BYTES = 32;

/* With 16 bytes to spare in each row, eight rows lie in different banks. */
template <int RowBytes> constexpr int PITCH = RowBytes + 16;

/* The block starts to fill a tile: with zeros outside the window, and in rows that `skip` names. */
template <int RowBytes, typename Skip>
RC_DEVICE void fetch_tile(char *tile, int rows, Window from, bool aligned, Skip skip) {
    constexpr int PIECES = RowBytes / 16;
    int byte = threadIdx.x % PIECES * 16, row = threadIdx.x / PIECES, down = blockDim.x / PIECES;
    int in_row = clamp(from.bytes - byte, 0, 16);
    const char *source = from.corner + row * from.pitch + byte;
#pragma unroll 1
    for (; row < rows; row += down, source += down * from.pitch) {
        char *to = tile + row * PITCH<RowBytes> + byte;
        int bytes = row < from.rows && !skip(row) ? in_row : 0;
        if (aligned) {
            fetch_piece(to, source, bytes);
        } else {
            *(uint4 *)to = uint4{};
            copy_ragged(to, source, bytes);
        }
    }
}

template <int RowBytes> RC_DEVICE void fetch_tile(char *tile, int rows, Window from, bool aligned) {
    fetch_tile<RowBytes>(tile, rows, from, aligned, [](int) { return false; });
}

/* Four squares of 8 rows by 16 bytes. Each lane names one row. */
template <bool Transposed = false>
RC_DEVICE void load_squares(const char *row, uint32_t (&squares)[4]) {
#define RC_LDMATRIX(transposed)                                                                    \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" transposed ".shared.b16 {%0, %1, %2, %3}, [%4];"  \
                 : "=r"(squares[0]), "=r"(squares[1]), "=r"(squares[2]), "=r"(squares[3])          \
                 : "r"(shared_address(row))                                                        \
                 : "memory")
    if constexpr (Transposed)
        RC_LDMATRIX(".trans");
    else
        RC_LDMATRIX("");
#undef RC_LDMATRIX
}

template <rc_dtype Dtype>
RC_DEVICE void mma(float (&sums)[4], const uint32_t (&left)[4], const uint32_t *right) {
#define RC_MMA(shape, type)                                                                        \
    asm("mma.sync.aligned." shape ".row.col.f32." type "." type                                    \
        ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                     \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                               \
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right[0]), "r"(right[1]))
    if constexpr (Dtype == RC_FLOAT32)
        RC_MMA("m16n8k8", "tf32");
    else if constexpr (Dtype == RC_FLOAT16)
        RC_MMA("m16n8k16", "f16");
    else
        RC_MMA("m16n8k16", "bf16");
#undef RC_MMA
}

/* One step's share of 16 rows on the left, or of two blocks on the right. Tensor cores keep only 11
 * bits of a float32, so it goes in as two numbers: those bits, and the rest. */
template <rc_dtype Dtype> struct Fragment {
    uint32_t high[4], low[4];

    RC_DEVICE void split() {
#pragma unroll
        for (int i = 0; Dtype == RC_FLOAT32 && i < 4; i++) {
            float whole = __uint_as_float(high[i]);
            high[i] = (high[i] + 0x1000) & 0xffffe000;
            low[i] = __float_as_uint(whole - __uint_as_float(high[i]));
        }
    }
};

template <rc_dtype Dtype>
RC_DEVICE void add_product(float (&sums)[4], const Fragment<Dtype> &left,
                           const Fragment<Dtype> &right, int block) {
    if constexpr (Dtype == RC_FLOAT32) {
        /* Tensor cores truncate as they add, so the long sum is kept outside them. */
        float step[4] = {};
        mma<Dtype>(step, left.low, right.high + 2 * block);
        mma<Dtype>(step, left.high, right.low + 2 * block);
        mma<Dtype>(step, left.high, right.high + 2 * block);
#pragma unroll
        for (int i = 0; i < 4; i++)
            sums[i] += step[i];
    } else {
        mma<Dtype>(sums, left.high, right.high + 2 * block);
    }
}

/* sums += left * transposed right, for a stack of 16-row slices of `left`. */
template <rc_dtype Dtype, int RowBytes, int Stack, int Blocks>
RC_DEVICE void multiply_tiles(const char *left, const char *right,
                              float (&sums)[Stack][Blocks][4]) {
    left += lane() % 16 * PITCH<RowBytes> + lane() / 16 * 16;
    right += (lane() % 8 + lane() / 16 * 8) * PITCH<RowBytes> + lane() / 8 % 2 * 16;
#pragma unroll(Dtype == RC_FLOAT32 ? 1 : RowBytes / STEP_BYTES)
    for (int byte = 0; byte < RowBytes; byte += STEP_BYTES) {
        Fragment<Dtype> rows[Stack], columns;
#pragma unroll
        for (int level = 0; level < Stack; level++) {
            load_squares(left + level * WARP_ROWS * PITCH<RowBytes> + byte, rows[level].high);
            rows[level].split();
        }
#pragma unroll
        for (int block = 0; block < Blocks; block++) {
            if (block % 2 == 0) {
                load_squares(right + block * BLOCK_COLUMNS * PITCH<RowBytes> + byte, columns.high);
                columns.split();
            }
#pragma unroll
            for (int level = 0; level < Stack; level++)
                add_product(sums[level][block], rows[level], columns, block % 2);
        }
    }
}
