/* The sums that tensor cores leave in a warp's registers: 16 rows of blocks 8 columns wide. Of each
 * block, lane l has columns 2(l % 4) and the next, in rows l / 4 and eight further down. */
#pragma once

#include "kernels/cuda/ops/common.cuh"

constexpr int WARP_ROWS = 16, BLOCK_COLUMNS = 8;
constexpr int LINE_BYTES = 128, STAGING_BYTES = WARP_ROWS * LINE_BYTES;

template <int Columns> using Sums = float[Columns / BLOCK_COLUMNS][4];

template <int Blocks, typename Body> RC_DEVICE void each_sum(float (&sums)[Blocks][4], Body body) {
#pragma unroll
    for (int block = 0; block < Blocks; block++)
#pragma unroll
        for (int i = 0; i < 4; i++)
            body(sums[block][i], block, i);
}

/* What is left of an array, from some element to the right and down. */
struct Window {
    char *corner;
    int64_t pitch;   /* in bytes */
    int rows, bytes; /* capped beyond any tile's size; not above 0 outside the array */
};

template <rc_dtype Dtype>
RC_DEVICE Window window(const rc_operand &operand, int64_t rows, int64_t columns, int64_t top,
                        int64_t left) {
    constexpr int64_t CAP = 1024;
    constexpr int SIZE = sizeof(Element<Dtype>);
    return {(char *)(row_of<Dtype>(operand, top) + left), operand.row_stride * SIZE,
            (int)min(rows - top, CAP), (int)min(columns - left, CAP) * SIZE};
}

/* Volatile, or the compiler would put each load right before its use, and wait for it there. */
RC_DEVICE uint4 load_shared(const char *from) {
    uint4 piece;
    asm volatile("ld.volatile.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(piece.x), "=r"(piece.y), "=r"(piece.z), "=r"(piece.w)
                 : "r"(shared_address(from))
                 : "memory");
    return piece;
}

static __device__ __noinline__ void copy_ragged(char *to, const char *from, int bytes) {
    for (int i = 0; i < bytes; i += 2)
        *(uint16_t *)(to + i) = *(const uint16_t *)(from + i);
}

/* Rounds the sums and writes them in whole lines, by way of the warp's own STAGING_BYTES of shared
 * memory. There each row's 16-byte pieces are permuted, so that no two rows meet in a bank. */
template <rc_dtype Dtype, int Blocks>
RC_DEVICE void store_sums(const float (&sums)[Blocks][4], char *staging, Window out, bool aligned) {
    constexpr int BLOCK_BYTES = BLOCK_COLUMNS * sizeof(Element<Dtype>);
    constexpr int PER_LINE = LINE_BYTES / BLOCK_BYTES;
    auto place = [&](int row, int byte) {
        return staging + row * LINE_BYTES + (byte ^ row % 8 * 16);
    };
    int end = min(out.bytes, Blocks * BLOCK_BYTES);
#pragma unroll
    for (int first = 0; first < Blocks; first += PER_LINE) {
        __syncwarp();
#pragma unroll
        for (int block = first; block < first + PER_LINE && block < Blocks; block++) {
            int byte = (block - first) * BLOCK_BYTES + lane() % 4 * (BLOCK_BYTES / 4);
#pragma unroll
            for (int half = 0; half < 2; half++) {
                float pair[] = {sums[block][2 * half], sums[block][2 * half + 1]};
                *(Vector<Dtype, 2> *)place(lane() / 4 + 8 * half, byte) = pack<Dtype>(pair);
            }
        }
        __syncwarp();
        int byte = lane() % 8 * 16, column = first * BLOCK_BYTES + byte;
        uint4 pieces[WARP_ROWS / 4];
#pragma unroll
        for (int turn = 0; turn < WARP_ROWS / 4; turn++)
            pieces[turn] = load_shared(place(turn * 4 + lane() / 8, byte));
#pragma unroll
        for (int turn = 0; turn < WARP_ROWS / 4; turn++) {
            int row = turn * 4 + lane() / 8;
            char *to = out.corner + row * out.pitch + column;
            if (row < out.rows && column < end) {
                if (aligned)
                    *(uint4 *)to = pieces[turn];
                else
                    copy_ragged(to, place(row, byte), min(end - column, 16));
            }
        }
    }
}

/* A linear layer's sums start as its bias, which is then read before the first tiles arrive. */
template <rc_dtype Dtype, int Blocks, int Stack>
RC_DEVICE void start_from_bias(float (&sums)[Stack][Blocks][4], const rc_op_job &job, int64_t left,
                               char *staging) {
    const Element<Dtype> *bias = (const Element<Dtype> *)job.bias + left + lane();
    int columns = job.bias ? (int)min(job.width - left, (int64_t)Blocks * BLOCK_COLUMNS) : 0;
    __syncwarp();
#pragma unroll
    for (int first = 0; first < Blocks * BLOCK_COLUMNS; first += WARP) {
        Element<Dtype> stored = first + lane() < columns ? __ldg(bias + first) : 0;
        ((float *)staging)[first + lane()] = rc_load_float(&stored, Dtype, 0);
    }
    __syncwarp();
#pragma unroll
    for (int level = 0; level < Stack; level++)
        each_sum(sums[level], [&](float &sum, int block, int i) {
            float2 pair = ((const float2 *)staging)[block * 4 + lane() % 4];
            sum = i % 2 ? pair.y : pair.x;
        });
}

template <rc_dtype Dtype, int Blocks>
RC_DEVICE void finish_linear(float (&sums)[Blocks][4], const rc_op_job &job, int64_t top,
                             int64_t left, char *staging, bool aligned) {
    activate<Dtype>(job.activation, [&](auto function) {
        each_sum(sums, [&](float &sum, int, int) { sum = function(sum); });
    });
    store_sums<Dtype>(sums, staging, window<Dtype>(job.out, job.rows, job.width, top, left),
                      aligned);
}
