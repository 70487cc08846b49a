/* Hopper's tensor cores: a group of four warps starts products of 64 rows and 16 of depth, which
 * run behind it. Each warp's 16 rows of sums lie as sums.cuh says. */
#pragma once

#include "kernels/cuda/ops/sums.cuh"

constexpr int GROUP = 4 * WARP, GROUP_ROWS = 4 * WARP_ROWS, STEP_DEPTH = 16, STEP_BYTES = 32;

/* Where tensor cores find a box that tma.cuh has fetched, aligned to eight of its rows. */
template <int RowBytes> struct Box {
    uint32_t start; /* in units of 16 bytes; above it, the distance to the box on its right */

    RC_DEVICE explicit Box(const char *tile, int bytes_to_next = 16)
        : start((shared_address(tile) & 0x3ffff) / 16 | bytes_to_next / 16 << 16) {
    }

    RC_DEVICE uint64_t at(int byte) const {
        constexpr uint64_t EIGHT_ROWS = 8 * RowBytes / 16, SWIZZLE = RowBytes == 128 ? 1 : 2;
        return (start + byte / 16) | EIGHT_ROWS << 32 | SWIZZLE << 62;
    }
};

/* Keeps the compiler from moving a use of the sums across the products that are writing them. */
template <int Blocks> RC_DEVICE void pin(float (&sums)[Blocks][4]) {
    each_sum(sums, [](float &sum, int, int) { asm volatile("" : "+f"(sum)::"memory"); });
}

RC_DEVICE void begin_products() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

RC_DEVICE void end_products() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/* The `Pending` latest batches of products may still run. */
template <int Pending> RC_DEVICE void await_products() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

/* The instruction names each register of its sums, so each width needs its own lists. */
#define RC_NAMES_32 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define RC_NAMES_64                                                                                \
    RC_NAMES_32 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define RC_NAMES_128                                                                               \
    RC_NAMES_64 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47" \
                ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define RC_NAMES_192                                                                               \
    RC_NAMES_128                                                                                   \
    ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79"             \
    ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define RC_NAMES_208 RC_NAMES_192 ", %96, %97, %98, %99, %100, %101, %102, %103"
#define RC_SUMS_8(b) "+f"(sums[b][0]), "+f"(sums[b][1]), "+f"(sums[b][2]), "+f"(sums[b][3])
#define RC_SUMS_16(b) RC_SUMS_8(b), RC_SUMS_8(b + 1)
#define RC_SUMS_32(b) RC_SUMS_16(b), RC_SUMS_16(b + 2)
#define RC_SUMS_64(b) RC_SUMS_32(b), RC_SUMS_32(b + 4)
#define RC_SUMS_128(b) RC_SUMS_64(b), RC_SUMS_64(b + 8)
#define RC_SUMS_192(b) RC_SUMS_128(b), RC_SUMS_64(b + 16)
#define RC_SUMS_208(b) RC_SUMS_192(b), RC_SUMS_16(b + 24)

#define RC_WGMMA_OF(type, columns, operands, ...)                                                  \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32." type "." type             \
                 " {" RC_NAMES_##columns "}, " operands ";"                                        \
                 : RC_SUMS_##columns(0)                                                            \
                 : __VA_ARGS__)
#define RC_WGMMA(columns, ...)                                                                     \
    if constexpr (Blocks * BLOCK_COLUMNS == columns && Dtype == RC_FLOAT16)                        \
        RC_WGMMA_OF("f16", columns, __VA_ARGS__);                                                  \
    else if constexpr (Blocks * BLOCK_COLUMNS == columns)                                          \
    RC_WGMMA_OF("bf16", columns, __VA_ARGS__)

/* sums = left * transposed right, added to the old sums if `Adds`. Both sides are boxes. */
template <rc_dtype Dtype, bool Adds, int Blocks>
RC_DEVICE void start_product(float (&sums)[Blocks][4], uint64_t left, uint64_t right) {
#define RC_SIDES "l"(left), "l"(right), "n"((int)Adds)
    RC_WGMMA(64, "%32, %33, %34, 1, 1, 0, 0", RC_SIDES);
    RC_WGMMA(128, "%64, %65, %66, 1, 1, 0, 0", RC_SIDES);
    RC_WGMMA(192, "%96, %97, %98, 1, 1, 0, 0", RC_SIDES);
    RC_WGMMA(208, "%104, %105, %106, 1, 1, 0, 0", RC_SIDES);
#undef RC_SIDES
}

/* sums += left * right, with the left side in registers. */
template <rc_dtype Dtype, int Blocks>
RC_DEVICE void start_product(float (&sums)[Blocks][4], const uint32_t (&left)[4], uint64_t right) {
#define RC_SIDES "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right)
    RC_WGMMA(32, "{%16, %17, %18, %19}, %20, 1, 1, 1, 1", RC_SIDES);
    RC_WGMMA(64, "{%32, %33, %34, %35}, %36, 1, 1, 1, 1", RC_SIDES);
    RC_WGMMA(128, "{%64, %65, %66, %67}, %68, 1, 1, 1, 1", RC_SIDES);
#undef RC_SIDES
}

/* The same number in all lanes, in a way that the compiler knows. */
RC_DEVICE int group_index() {
    return __shfl_sync(ALL_LANES, threadIdx.x / GROUP, 0);
}
