/* A team of threads that holds one row in its registers: part of a warp for a short row, and a
 * block for a long one. A row too long even for a block is taken a segment at a time. The team's
 * size depends on the width alone, and so does the order of every sum. */
#ifndef RC_KERNELS_CUDA_OPS_TEAM_CUH
#define RC_KERNELS_CUDA_OPS_TEAM_CUH

#include "kernels/cuda/ops/common.cuh"

constexpr int LARGEST_TEAM = 512, SMALL_TEAMS_BLOCK = 128, FEW_SLOTS = 4, MANY_SLOTS = 16;

/* Each member has `Slots` vectors of `Count` elements. Unless `Long`, a row is one segment. */
template <rc_dtype Dtype, int Count, int Slots, bool Long> struct Team {
    static constexpr rc_dtype DTYPE = Dtype;
    static constexpr int SLOTS = Slots, SEGMENT = LARGEST_TEAM * SLOTS;
    /* Many single elements are bound by instructions, so they go in strips, at constant distances.
     */
    static constexpr bool IN_STRIPS = Slots > FEW_SLOTS;
    static constexpr int STRIP = 16;
    using Unit = Vector<Dtype, Count>;
    using Values = float[SLOTS][Count];

    int size, member;
    int first; /* where in a segment the member's first slot lies */
    int64_t row, segments;
    int64_t units; /* in the row; none for a team beyond the last row */

    static int size_for(int64_t width) {
        int64_t units = width / Count, size = IN_STRIPS ? STRIP : 1;
        if (units > WARP * SLOTS)
            return threads_for(divide_up<int64_t>(units, SLOTS), LARGEST_TEAM);
        while (size * SLOTS < units || (size < 4 && size * 2 < units))
            size *= 2;
        return (int)size;
    }

    RC_DEVICE Team(const rc_op_job &job, int size) : size(size) {
        int shift = __ffs(size) - 1;
        member = size > WARP ? threadIdx.x : threadIdx.x & (size - 1);
        first = IN_STRIPS ? member / STRIP * STRIP * SLOTS + member % STRIP : member;
        row = size > WARP ? blockIdx.x : ((int64_t)blockIdx.x * blockDim.x + threadIdx.x) >> shift;
        units = (uint64_t)job.width / Count;
        segments = Long ? divide_up<uint64_t>(units, SEGMENT) : 1;
        if (row >= job.rows)
            row = units = 0;
    }

    /* The member's first vector of a segment of a row. */
    RC_DEVICE Unit *start(const void *array, int64_t segment) const {
        Unit *address = (Unit *)array + (segment * SEGMENT + first);
        asm volatile("" : "+l"(address)); /* or each slot would compute it again */
        return address;
    }

    /* Calls body(slot, distance from the start) for the member's slots inside the row. */
    template <typename Body> RC_DEVICE void each_slot(int64_t segment, Body body) const {
        int left = (int)min(units - segment * SEGMENT, (int64_t)SEGMENT) - first;
        int stride = IN_STRIPS ? STRIP : size;
#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++)
            if (slot * stride < left)
                body(slot, slot * stride);
    }

    /* Where fillers do no harm, passing over them can cost more than taking them along. */
    template <bool FillersDoNoHarm = false, typename Body>
    RC_DEVICE void each_value(int64_t segment, Values &values, Body body) const {
        if constexpr (FillersDoNoHarm && IN_STRIPS) {
#pragma unroll
            for (int slot = 0; slot < SLOTS; slot++)
                body(values[slot][0]);
        } else {
            each_slot(segment, [&](int slot, int) {
#pragma unroll
                for (int i = 0; i < Count; i++)
                    body(values[slot][i]);
            });
        }
    }

    /* Only asks for the vectors, so that all of them are on their way before one is used. Slots
     * outside the row get `filler`. */
    RC_DEVICE void fetch(const void *array, int64_t segment, Unit (&vectors)[SLOTS],
                         float filler = 0) const {
        float fillers[Count];
        for (float &value : fillers)
            value = filler;
#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++)
            vectors[slot] = pack<Dtype>(fillers);
        const Unit *from = start(array, segment);
        each_slot(segment, [&](int slot, int at) { vectors[slot] = __ldg(from + at); });
    }

    /* A long row's result must not push what is still to be read again out of L2. */
    static RC_DEVICE void store(Unit *to, Unit vector) {
        __builtin_assume(__isGlobal(to));
        if (Long)
            __stcs(to, vector);
        else
            *to = vector;
    }

    static RC_DEVICE void widen(const Unit (&vectors)[SLOTS], Values &values) {
#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++)
            unpack<Dtype>(vectors[slot], values[slot]);
    }

    /* Gives every member the same result. */
    template <int N, typename Join> RC_DEVICE void reduce(float (&parts)[N], Join join) const {
#pragma unroll
        for (int distance = 1; distance < WARP; distance *= 2)
            if (distance < size)
                for (float &part : parts)
                    part = join(part, __shfl_xor_sync(ALL_LANES, part, distance));
        if (size <= WARP)
            return;
        __shared__ float of_warps[LARGEST_TEAM / WARP][N];
        for (int i = 0; i < N && member % WARP == 0; i++)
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

    template <int N> RC_DEVICE void sum(float (&parts)[N]) const {
        reduce(parts, [](float a, float b) { return a + b; });
    }
};

template <typename T> struct Tag { using Type = T; };

/* `kernel_for` takes the Tag of a Team, and gives the kernel that uses that team. */
template <typename Choice>
bool launch_teams(const rc_cuda_op *call, Choice kernel_for, rc_error *error) {
    const rc_op_job &job = *call->job;
    auto launch_with = [&](auto tag) {
        int size = decltype(tag)::Type::size_for(job.width);
        int threads = size > WARP ? size : SMALL_TEAMS_BLOCK;
        return launch_op(kernel_for(tag), divide_up<int64_t>(job.rows, threads / size), threads, 0,
                         call->stream, job, size);
    };
    cudaError_t status = with_dtype(job.dtype, [&](auto dtype) {
        constexpr rc_dtype Dtype = dtype.value;
        using Vectors = Team<Dtype, WIDE<Dtype>, FEW_SLOTS, false>;
        using Strips = Team<Dtype, 1, MANY_SLOTS, false>;
        if (rows_are_aligned(job))
            return job.width <= Vectors::SEGMENT * WIDE<Dtype>
                       ? launch_with(Tag<Vectors>())
                       : launch_with(Tag<Team<Dtype, WIDE<Dtype>, FEW_SLOTS, true>>());
        if (job.width <= Strips::STRIP * FEW_SLOTS)
            return launch_with(Tag<Team<Dtype, 1, FEW_SLOTS, false>>());
        return job.width <= Strips::SEGMENT ? launch_with(Tag<Strips>())
                                            : launch_with(Tag<Team<Dtype, 1, MANY_SLOTS, true>>());
    });
    return rc_op_launched(status, error);
}

#endif
