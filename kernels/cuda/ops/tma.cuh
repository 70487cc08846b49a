/* Hopper's copy engine, which fills a tile of shared memory on its own and then tells a barrier. */
#pragma once

#include "kernels/cuda/ops/barrier.cuh"
#include "kernels/cuda/ops/sums.cuh"

/* Describes an operand in a half type, to be fetched in boxes of `box_rows` rows of `box_bytes`, 64
 * or 128. They arrive permuted as wgmma.cuh reads them, with zeros outside the operand. Returns
 * false for an operand that the engine cannot read. */
static inline bool map_operand(const rc_cuda_op *call, rc_operand operand, int64_t rows,
                               int64_t width, int box_rows, int box_bytes, CUtensorMap *map) {
    const rc_op_job &job = *call->job;
    auto encode = (decltype(&cuTensorMapEncodeTiled))call->device->encode_tensor_map;
    if (!encode || job.dtype == RC_FLOAT32 || !is_aligned(job, operand, width))
        return false;
    int rank = job.heads > 0 ? 4 : 2;
    int64_t lengths[] = {width, rows, job.heads, job.items};
    int64_t strides[] = {1, operand.row_stride, operand.head_stride, operand.item_stride};
    cuuint64_t sizes[4], pitches[4];
    for (int axis = 0; axis < rank; axis++) {
        if (lengths[axis] < 1 || lengths[axis] > INT32_MAX / 2 ||
            (lengths[axis] > 1 && strides[axis] < 1))
            return false;
        sizes[axis] = lengths[axis];
        pitches[axis] = 2 * (lengths[axis] > 1 ? strides[axis] : width);
    }
    cuuint32_t box[] = {(cuuint32_t)box_bytes / 2, (cuuint32_t)box_rows, 1, 1};
    cuuint32_t steps[] = {1, 1, 1, 1};
    return encode(map, CU_TENSOR_MAP_DATA_TYPE_UINT16, rank, operand.data, sizes, pitches + 1, box,
                  steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                  box_bytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B : CU_TENSOR_MAP_SWIZZLE_128B,
                  CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                  CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS;
}

RC_DEVICE void prefetch_map(const CUtensorMap &map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

/* A place in a ring of stages, with the parity of its lap. */
struct Cursor {
    int stage = 0, parity = 0;

    RC_DEVICE void advance(int stages) {
        if (++stage == stages)
            stage = 0, parity ^= 1;
    }
};

#define RC_TMA(rank)                                                                               \
    "cp.async.bulk.tensor." rank ".shared::cluster.global.mbarrier::complete_tx::bytes"
#define RC_TMA_OPERANDS                                                                            \
    "r"(shared_address(tile)), "l"(&map), "r"(shared_address(&full)), "r"(column), "r"(row)

RC_DEVICE void fetch_box(char *tile, const CUtensorMap &map, Barrier &full, int column, int row) {
    asm volatile(RC_TMA("2d") " [%0], [%1, {%3, %4}], [%2];" ::RC_TMA_OPERANDS : "memory");
}

RC_DEVICE void fetch_box(char *tile, const CUtensorMap &map, Barrier &full, int column, int row,
                         int head, int item) {
    asm volatile(RC_TMA("4d") " [%0], [%1, {%3, %4, %5, %6}], [%2];" ::RC_TMA_OPERANDS, "r"(head),
                 "r"(item)
                 : "memory");
}

/* To the same place in both blocks of a cluster, telling each one's barrier. */
RC_DEVICE void fetch_box_for_pair(char *tile, const CUtensorMap &map, Barrier &full, int column,
                                  int row) {
    asm volatile(
        RC_TMA("2d") ".multicast::cluster [%0], [%1, {%3, %4}], [%2], %5;" ::RC_TMA_OPERANDS,
        "h"((uint16_t)3)
        : "memory");
}

#undef RC_TMA
#undef RC_TMA_OPERANDS
