/* A team for rows that start anywhere. They travel between global and shared memory in aligned
 * pieces of 16 bytes, and there each member finds its share wherever that has come to lie. */
#pragma once

#include "kernels/cuda/ops/fetch.cuh"
#include "kernels/cuda/ops/team.cuh"

/* Bytes in global memory, and their place in shared memory, equally far past a multiple of 16. */
template <typename Unit> struct Stretch {
    static constexpr int UNIT = sizeof(Unit);
    char *global, *shared;
    int bytes;
    int copier, copiers; /* this thread, among those that move the bytes */
    char *share;         /* this thread's elements in shared memory */

    /* Takes the whole of the first piece, and of the last unless the array ends inside it. */
    template <bool ByL1 = false> RC_DEVICE void fetch(const void *array_end) const {
        int64_t to_last_piece = (char *)((uintptr_t)array_end & ~15ull) - global;
        int in_pieces = (int)clamp<int64_t>(to_last_piece, 0, bytes);
        if (in_pieces > 0) {
#pragma unroll 1
            for (int at = copier * 16 - (uintptr_t)global % 16; at < in_pieces; at += copiers * 16)
                ByL1 ? fetch_piece_by_l1(shared + at, global + at)
                     : fetch_piece(shared + at, global + at);
        }
#pragma unroll 1
        for (int at = in_pieces + copier * UNIT; at < bytes; at += copiers * UNIT)
            *(Unit *)(shared + at) = __ldg((const Unit *)(global + at));
    }

    RC_DEVICE void write_back() const {
        int head = min((int)(-(uintptr_t)global % 16), bytes), body = (bytes - head) & ~15;
#pragma unroll 1
        for (int at = head + copier * 16; at < head + body; at += copiers * 16)
            __stcs((uint4 *)(global + at), *(const uint4 *)(shared + at));
#pragma unroll 1
        for (int edge = copier * UNIT; edge < bytes - body; edge += copiers * UNIT) {
            int at = edge < head ? edge : edge + body;
            __stcs((Unit *)(global + at), *(const Unit *)(shared + at));
        }
    }
};

/* A member's share is `Words` neighbouring words of four bytes. */
template <rc_dtype Dtype, int Words, bool Long> struct StagedTeam : Team<Long> {
    static_assert(Words % 2 == 1, "or the members would meet in the same banks");
    using Team<Long>::size, Team<Long>::place, Team<Long>::member, Team<Long>::top;
    static constexpr int BYTES = sizeof(Element<Dtype>), COUNT = 4 / BYTES, SHARE = Words * COUNT;
    using Values = float[Words][COUNT];
    using Unit = Vector<Dtype, 1>;

    const rc_op_job &job;
    int rows;       /* of this block */
    int array_room; /* for each of the two arrays that may be staged at once */

    static int64_t members_for(int64_t width) {
        return divide_up<int64_t>(width, SHARE);
    }

    /* A team's room for one array: an odd number of pieces, with one to spare. */
    RC_SHARED int room(int size) {
        return ((size * Words + 7) >> 2 | 1) * 16;
    }

    static int shared_bytes(const rc_op_job &job, TeamShape shape) {
        return (job.other.data || job.bias ? 2 : 1) * shape.teams * room(shape.size);
    }

    RC_DEVICE StagedTeam(const rc_op_job &job, TeamShape shape)
        : Team<Long>(shape), job(job),
          rows(Long ? 1 : (int)min(job.rows - top, (int64_t)shape.teams)),
          array_room(shape.teams * room(size)) {
    }

    /* Where fillers do no harm, passing over them costs more than taking them along. */
    template <bool FillersDoNoHarm = false, typename Body>
    RC_DEVICE void each_value(int segment, Values &values, Body body) const {
        int count = own_count(segment);
#pragma unroll
        for (int i = 0; i < SHARE; i++)
            if (FillersDoNoHarm || i < count)
                body(values[i / COUNT][i % COUNT]);
    }

    RC_DEVICE void load(int segment, Values &values, float filler, bool adds_other = false) const {
        if (Long)
            __syncthreads();
        const char *x = fetch(job.x, job.rows, segment, 0), *other = nullptr;
        if (adds_other)
            other = fetch(job.other, job.other_rows, segment, 1);
        await();
        each_word(x, [&](int i, uint32_t word) { unpack<Dtype>(word, values[i]); });
        if (adds_other)
            each_word(other, [&](int i, uint32_t word) { add_vector<Dtype>(values[i], word); });
        int count = own_count(segment);
#pragma unroll
        for (int i = 0; i < SHARE; i++)
            if (i >= count)
                values[i / COUNT][i % COUNT] = filler;
    }

    RC_DEVICE void store(int segment, Values &values, const void *weight = nullptr,
                         const void *bias = nullptr) const {
        if (weight || bias)
            scale_and_shift(segment, values, (const Unit *)weight, (const Unit *)bias);
        Stretch<Unit> out = stretch(job.out, segment, 0);
        int count = own_count(segment);
        __syncthreads();
#pragma unroll
        for (int word = 0; word < Words; word++) {
            uint32_t bits = pack<Dtype>(values[word]);
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                if (word * COUNT + i < count)
                    ((Unit *)out.share)[word * COUNT + i] = bits >> 16 * i;
        }
        __syncthreads();
        out.write_back();
    }

  private:
    /* Of the row, in this block's part of a segment. */
    RC_DEVICE int columns(int segment) const {
        if (!Long)
            return (int)job.width;
        return (int)clamp<int64_t>(job.width - this->shares_before(segment) * SHARE, 0,
                                   size * SHARE);
    }

    /* Not capped at the share's size. */
    RC_DEVICE int own_count(int segment) const {
        int count = place < rows ? columns(segment) - member * SHARE : 0;
        asm volatile("" : "+r"(count)); /* or each comparison with it would keep a register */
        return count;
    }

    /* From the start of a row on, to `offset` in shared memory. */
    RC_DEVICE Stretch<Unit> stretch_at(const void *start, int segment, int offset) const {
        extern __shared__ __align__(16) char staging[];
        char *global = (char *)start + this->shares_before(segment) * SHARE * BYTES;
        char *shared = staging + offset + (uintptr_t)global % 16;
        return {global,           shared,          columns(segment) * BYTES,
                (int)threadIdx.x, (int)blockDim.x, shared + member * SHARE * BYTES};
    }

    /* The block moves its rows as one stretch if they leave no gaps, and else each team its own. */
    RC_DEVICE Stretch<Unit> stretch(const rc_operand &operand, int segment, int nth,
                                    bool repeats = false) const {
        if (!Long && !repeats && (uint64_t)operand.row_stride <= (uint64_t)job.width) {
            Stretch<Unit> all = stretch_at(row_of<Dtype>(operand, top), segment, nth * array_room);
            all.bytes += (rows - 1) * (int)operand.row_stride * BYTES;
            all.share += place * (int)operand.row_stride * BYTES;
            return all;
        }
        int64_t row = top + place;
        Stretch<Unit> own =
            stretch_at(repeats ? other_row<Dtype>(job, row) : row_of<Dtype>(operand, row), segment,
                       nth * array_room + place * room(size));
        own.bytes = place < rows ? own.bytes : 0;
        own.copier = member, own.copiers = size;
        return own;
    }

    /* Gives the place where the member's share will be. */
    RC_DEVICE const char *fetch(const rc_operand &operand, int64_t operand_rows, int segment,
                                int nth) const {
        Stretch<Unit> part = stretch(operand, segment, nth, operand_rows < job.rows);
        part.fetch(row_of<Dtype>(operand, operand_rows - 1) + job.width);
        return part.share;
    }

    static RC_DEVICE void await() {
        end_fetch_group();
        await_fetches<0>();
    }

    /* Calls body(index, word) for the whole share, even where that lies outside the row. */
    template <typename Body> static RC_DEVICE void each_word(const char *share, Body body) {
        int skew = COUNT > 1 ? shared_address(share) % 4 : 0;
        const uint32_t *words = (const uint32_t *)(share - skew);
#pragma unroll
        for (int i = 0; i < Words; i++)
            body(i, COUNT > 1 ? __funnelshift_r(words[i], words[i + 1], 8 * skew) : words[i]);
    }

    RC_DEVICE void scale_and_shift(int segment, Values &values, const Unit *weight,
                                   const Unit *bias) const {
        Stretch<Unit> weights = stretch_at(weight, segment, 0);
        Stretch<Unit> biases = stretch_at(bias, segment, array_room);
        __syncthreads();
        if (weight)
            weights.template fetch<!Long>(weight + job.width);
        if (bias)
            biases.template fetch<!Long>(bias + job.width);
        await();
        if (weight)
            each_word(weights.share,
                      [&](int i, uint32_t word) { multiply_by_vector<Dtype>(values[i], word); });
        if (bias)
            each_word(biases.share,
                      [&](int i, uint32_t word) { add_vector<Dtype>(values[i], word); });
    }
};
