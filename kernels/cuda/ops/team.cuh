/* The threads that hold one row in their registers: part of a warp for a short row, a block for a
 * longer one, and on Hopper a cluster of blocks. A row too long even for those is taken a segment
 * at a time. A team's shape depends on the width alone, and so does the order of every sum. */
#pragma once

#include "kernels/cuda/ops/barrier.cuh"

#define RC_TOOLKIT_HAS_CLUSTERS (CUDART_VERSION >= 12030)
#if RC_TOOLKIT_HAS_CLUSTERS && defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
constexpr bool HAS_CLUSTERS = true;
#else
constexpr bool HAS_CLUSTERS = false;
#endif

constexpr int LARGEST_BLOCK = 512, LARGEST_CLUSTER = 8;

struct TeamShape {
    int size;         /* the members in one block: a power of two, or whole warps */
    int teams, shift; /* in one block; and what turns a thread's index into its team's */
    int blocks, segments;
};

/* What a cluster's warps tell each other. It serves two reductions. */
struct Exchange {
    static constexpr int TURNS = 2, PARTS = 2, WARPS = LARGEST_CLUSTER * LARGEST_BLOCK / WARP;
    Barrier arrived[TURNS];
    float of_warps[TURNS][PARTS][WARPS];

    static RC_DEVICE Exchange &own() {
        __shared__ Exchange exchange;
        return exchange;
    }
};

/* Unless `Long`, a team has one block at most, and a row is one segment. */
template <bool Long> struct Team {
    static constexpr bool LONG = Long;

    int size, blocks, segments;
    int place;        /* the team's, in its block */
    int member, rank; /* the thread's place in its block's part of the team, and that block's */
    int64_t top, row; /* the block's first row; and the team's, which may lie beyond the last */
    int turn = 0;

    RC_DEVICE explicit Team(TeamShape shape)
        : size(shape.size), blocks(Long ? shape.blocks : 1), segments(Long ? shape.segments : 1) {
        place = Long ? 0 : threadIdx.x >> shape.shift;
        member = threadIdx.x - place * size;
        rank = blockIdx.x % blocks;
        top = Long ? blockIdx.x / blocks : (uint64_t)blockIdx.x * (unsigned)shape.teams;
        row = top + place;
        if constexpr (Long && HAS_CLUSTERS) {
            if (threadIdx.x < Exchange::TURNS) {
                Exchange::own().arrived[threadIdx.x].init(1);
                Barrier::publish_inits();
            }
            __syncwarp();
            asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
        }
    }

    /* How many members' shares of the row come before this block's part of a segment. */
    RC_DEVICE int64_t shares_before(int segment) const {
        return ((int64_t)segment * blocks + rank) * size;
    }

    /* Gives every member the same result. Joining `nothing` to a value must leave it as it is. */
    template <int N, typename Join>
    RC_DEVICE void reduce(float (&parts)[N], float nothing, Join join) {
        reduce_in_warp(parts, join);
        if constexpr (Long && HAS_CLUSTERS)
            reduce_in_cluster(parts, nothing, join);
        else if (Long || size > WARP)
            reduce_in_block(parts, join);
    }

    template <int N> RC_DEVICE void sum(float (&parts)[N]) {
        reduce(parts, 0, [](float a, float b) { return a + b; });
    }

  private:
    template <int N, typename Join> RC_DEVICE void reduce_in_warp(float (&parts)[N], Join join) {
#pragma unroll
        for (int distance = 1; distance < WARP; distance *= 2)
            if (Long || distance < size)
                for (float &part : parts)
                    part = join(part, __shfl_xor_sync(ALL_LANES, part, distance));
    }

    template <int N, typename Join> RC_DEVICE void reduce_in_block(float (&parts)[N], Join join) {
        __shared__ float of_warps[LARGEST_BLOCK / WARP][N];
        for (int i = 0; i < N && lane() == 0; i++)
            of_warps[member / WARP][i] = parts[i];
        __syncthreads();
        for (int i = 0; i < N; i++)
            parts[i] = of_warps[0][i];
#pragma unroll 1
        for (int warp = 1; warp < size / WARP; warp++)
            for (int i = 0; i < N; i++)
                parts[i] = join(parts[i], of_warps[warp][i]);
        __syncthreads();
    }

    /* Each warp sends to every block, so no block is needed once it has heard from all. */
    template <int N, typename Join>
    RC_DEVICE void reduce_in_cluster(float (&parts)[N], float nothing, Join join) {
        static_assert(N <= Exchange::PARTS);
        Barrier &arrived = Exchange::own().arrived[turn];
        auto &of_warps = Exchange::own().of_warps[turn];
        int warps = blocks * size / WARP;
        if (turn++ == 0)
            asm volatile("barrier.cluster.wait;" ::: "memory");
        if (member == 0)
            arrived.arrive_expecting(warps * sizeof parts);
        for (int i = 0; i < N && lane() < blocks; i++)
            arrived.send(lane(), &of_warps[i][(rank * size + member) / WARP], parts[i]);
        arrived.wait(0);
        for (int i = 0; i < N; i++) {
            parts[i] = nothing;
#pragma unroll
            for (int first = 0; first < Exchange::WARPS; first += WARP)
                if (first + lane() < warps)
                    parts[i] = join(parts[i], of_warps[i][first + lane()]);
        }
        reduce_in_warp(parts, join);
    }
};

template <rc_dtype Dtype, int Count>
RC_DEVICE void add_vector(float (&values)[Count], Vector<Dtype, Count> vector) {
    float terms[Count];
    unpack<Dtype>(vector, terms);
#pragma unroll
    for (int i = 0; i < Count; i++)
        values[i] += terms[i];
}

template <rc_dtype Dtype, int Count>
RC_DEVICE void multiply_by_vector(float (&values)[Count], Vector<Dtype, Count> vector) {
    float factors[Count];
    unpack<Dtype>(vector, factors);
#pragma unroll
    for (int i = 0; i < Count; i++)
        values[i] *= factors[i];
}
