/* What both attention kernels do between their two products, for a warp's 16 queries. */
#pragma once

#include "kernels/cuda/ops/sums.cuh"

/* Up to this many keys, small tiles waste less than large ones gain. */
constexpr int FEW_KEYS = 32;

/* What turns a product of a query and a key into a power of two. */
static inline float score_scale(const rc_op_job &job) {
    return job.depth ? (float)(M_LOG2E / sqrt((double)job.depth)) : 1;
}

template <rc_dtype Dtype>
RC_DEVICE rc_operand head_of(const rc_operand &operand, int64_t item, int64_t head) {
    return {(Element<Dtype> *)operand.data + item * operand.item_stride +
                head * operand.head_stride,
            operand.row_stride, 0, 0};
}

/* Which of a tile's keys are padding or lie beyond the last. */
template <int Keys> struct Padding {
    static constexpr int WORDS = (Keys + WARP - 1) / WARP;
    uint32_t words[WORDS];

    /* Each lane asks for its own keys' flags. vote() may come much later, when they have arrived.
     */
    RC_DEVICE void fetch(const rc_op_job &job, int64_t item, int64_t first) {
        int left = (int)min(job.key_count - first, (int64_t)Keys);
        const uint8_t *flags = job.is_pad + item * job.key_count + first;
#pragma unroll
        for (int i = 0; i < WORDS; i++) {
            int key = i * WARP + lane() % Keys;
            words[i] = key >= left ? 1 : job.is_pad ? __ldg(flags + key) : 0;
        }
    }

    RC_DEVICE void vote() {
        for (uint32_t &word : words)
            word = __ballot_sync(ALL_LANES, word);
    }

    RC_DEVICE bool any() const {
        uint32_t joined = 0;
        for (uint32_t word : words)
            joined |= word;
        return joined;
    }

    RC_DEVICE bool all() const {
        uint32_t joined = ALL_LANES;
        for (uint32_t word : words)
            joined &= word;
        return joined == ALL_LANES;
    }

    RC_DEVICE bool has(int key) const {
        uint32_t word = words[0];
#pragma unroll
        for (int i = 1; i < WORDS; i++)
            word = key >= i * WARP ? words[i] : word;
        return word >> key % WARP & 1;
    }

    RC_DEVICE void hide(Sums<Keys> &scores) const {
        if (any())
            each_sum(scores, [&](float &score, int block, int i) {
                uint32_t own = words[block / 4] >> lane() % 4 * 2;
                score = own & 1u << (block % 4 * BLOCK_COLUMNS + i % 2) ? -INFINITY : score;
            });
    }
};

template <rc_dtype Dtype> struct OnlineSoftmax {
    float peaks[2] = {-INFINITY, -INFINITY}; /* of the lane's two rows */
    float totals[2] = {0, 0};                /* of the lane's own columns */

    /* Turns scores into weights, and fades what was summed under a lower peak. */
    template <int KeyBlocks, int Blocks>
    RC_DEVICE void weigh(float (&scores)[KeyBlocks][4], float scale, float (&sums)[Blocks][4]) {
        float before[] = {peaks[0], peaks[1]}, shifts[2], fades[2];
        each_sum(scores,
                 [&](float score, int, int i) { peaks[i / 2] = fmaxf(peaks[i / 2], score); });
#pragma unroll
        for (int row = 0; row < 2; row++) {
            peaks[row] = fmaxf(peaks[row], __shfl_xor_sync(ALL_LANES, peaks[row], 1));
            peaks[row] = fmaxf(peaks[row], __shfl_xor_sync(ALL_LANES, peaks[row], 2));
            shifts[row] = rc_softmax_shift(peaks[row]);
            fades[row] = rc_exp2((before[row] - shifts[row]) * scale);
            totals[row] *= fades[row];
        }
        /* The half types save an instruction, at an error like the score's own rounding. */
        each_sum(scores, [&](float &score, int, int i) {
            score = rc_exp2(Dtype == RC_FLOAT32 ? (score - shifts[i / 2]) * scale
                                                : fmaf(score, scale, -shifts[i / 2] * scale));
            totals[i / 2] += score;
        });
        each_sum(sums, [&](float &sum, int, int i) { sum *= fades[i / 2]; });
    }

    template <int Blocks> RC_DEVICE void finish(float (&sums)[Blocks][4]) {
        for (float &total : totals) {
            total += __shfl_xor_sync(ALL_LANES, total, 1);
            total = rc_softmax_factor(total + __shfl_xor_sync(ALL_LANES, total, 2));
        }
        each_sum(sums, [&](float &sum, int, int i) { sum *= totals[i / 2]; });
    }
};

/* The weights of 16 keys, from block `first` on, as the left side of a product in a half type. */
template <rc_dtype Dtype, int Blocks>
RC_DEVICE void pack_weights(const float (&weights)[Blocks][4], int first, uint32_t (&packed)[4]) {
#pragma unroll
    for (int i = 0; i < 4; i++) {
        float pair[] = {weights[first + i / 2][i % 2 * 2], weights[first + i / 2][i % 2 * 2 + 1]};
        packed[i] = pack<Dtype>(pair);
    }
}
