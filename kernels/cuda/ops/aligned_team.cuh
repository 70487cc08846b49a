/* A team for rows that start and end on 16 bytes, which go straight to registers and back. */
#pragma once

#include "kernels/cuda/ops/team.cuh"

template <rc_dtype Dtype, bool Long> struct AlignedTeam : Team<Long> {
    using Team<Long>::size, Team<Long>::member, Team<Long>::row;
    static constexpr int SLOTS = 4, COUNT = WIDE<Dtype>, SHARE = SLOTS * COUNT;
    using Values = float[SLOTS][COUNT];

    const rc_op_job &job;
    int64_t vectors; /* in the row; none for a team beyond the last row */

    /* Up to four members share even a short row, so that they ask for whole sectors. */
    static int64_t members_for(int64_t width) {
        int64_t members = divide_up<int64_t>(width, SHARE);
        return max(members, min(divide_up<int64_t>(width, 2 * COUNT), (int64_t)4));
    }

    static int shared_bytes(const rc_op_job &, TeamShape) {
        return 0;
    }

    RC_DEVICE AlignedTeam(const rc_op_job &job, TeamShape shape)
        : Team<Long>(shape), job(job), vectors((uint64_t)job.width / COUNT) {
        if (row >= job.rows)
            row = vectors = 0;
    }

    template <bool FillersDoNoHarm = false, typename Body>
    RC_DEVICE void each_value(int segment, Values &values, Body body) const {
        each_slot(segment, [&](int slot, int) {
#pragma unroll
            for (float &value : values[slot])
                body(value);
        });
    }

    RC_DEVICE void load(int segment, Values &values, float, bool adds_other = false) const {
        uint4 inputs[SLOTS], others[SLOTS];
        fetch(row_of<Dtype>(job.x, row), segment, inputs);
        if (adds_other) {
            fetch(other_row<Dtype>(job, row), segment, others);
            widen(inputs, values);
#pragma unroll
            for (int slot = 0; slot < SLOTS; slot++)
                add_vector<Dtype>(values[slot], others[slot]);
        } else {
            widen(inputs, values);
        }
    }

    RC_DEVICE void store(int segment, Values &values, const void *weight = nullptr,
                         const void *bias = nullptr) const {
        uint4 *out = start(row_of<Dtype>(job.out, row), segment);
        const uint4 *weights = start(weight, segment), *biases = start(bias, segment);
        each_slot(segment, [&](int slot, int at) {
            uint4 factors = weight ? __ldg(weights + at) : uint4{};
            uint4 terms = bias ? __ldg(biases + at) : uint4{};
            if (weight)
                multiply_by_vector<Dtype>(values[slot], factors);
            if (bias)
                add_vector<Dtype>(values[slot], terms);
            __builtin_assume(__isGlobal(out));
            /* A long row's result must not push what is still to be read again out of L2. */
            if (Long)
                __stcs(out + at, pack<Dtype>(values[slot]));
            else
                out[at] = pack<Dtype>(values[slot]);
        });
    }

  private:
    RC_DEVICE int64_t first(int segment) const {
        return this->shares_before(segment) * SLOTS + member;
    }

    RC_DEVICE uint4 *start(const void *array, int segment) const {
        uint4 *address = (uint4 *)array + first(segment);
        asm("" : "+l"(address)); /* or each slot would compute it again */
        return address;
    }

    /* Calls body(slot, distance from the start) for the member's slots inside the row. */
    template <typename Body> RC_DEVICE void each_slot(int segment, Body body) const {
        int left = (int)min(vectors - first(segment), (int64_t)LARGEST_BLOCK * SLOTS);
#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++)
            if (slot * size < left)
                body(slot, slot * size);
    }

    /* Only asks for the vectors, so that all of them are on their way before one is used. */
    RC_DEVICE void fetch(const void *array, int segment, uint4 (&to)[SLOTS]) const {
        for (uint4 &vector : to)
            vector = {};
        const uint4 *from = start(array, segment);
        each_slot(segment, [&](int slot, int at) { to[slot] = __ldg(from + at); });
    }

    static RC_DEVICE void widen(const uint4 (&from)[SLOTS], Values &values) {
#pragma unroll
        for (int slot = 0; slot < SLOTS; slot++)
            unpack<Dtype>(from[slot], values[slot]);
    }
};
