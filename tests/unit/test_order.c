#include "daemon/sampler/holdout.h"
#include "daemon/sampler/permutation.h"
#include "daemon/sampler/sampler.h"
#include "proto/step.h"

#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

Test(permutation, reaches_every_index_once) {
    static bool seen[4100];
    for (uint64_t count = 1; count < sizeof seen; count += 1 + count / 16) {
        memset(seen, 0, sizeof seen);
        uint64_t distinct = 0;
        for (uint64_t i = 0; i < count; i++) {
            uint64_t to = rc_permute(i, count, count * 77);
            distinct += to < count && !seen[to];
            seen[to % count] = true;
        }
        cr_assert_eq(distinct, count);
    }
}

static double chi_squared(const int *counts, int cells, int draws) {
    double sum = 0, expected = (double)draws / cells;
    for (int i = 0; i < cells; i++)
        sum += pow(counts[i] - expected, 2) / expected;
    return sum;
}

/* The bounds are the 99.9th percentiles, and the keys are fixed. */
Test(permutation, every_order_of_four_is_as_likely) {
    enum { DRAWS = 24000 };
    int counts[24] = {0};
    for (uint64_t epoch = 0; epoch < DRAWS; epoch++) {
        uint64_t key = rc_random_key(0, RC_DRAW_EPOCH, epoch), to[4], code = 0;
        for (int i = 0; i < 4; i++)
            to[i] = rc_permute((uint64_t)i, 4, key);
        for (int i = 0; i < 3; i++) {
            code *= (uint64_t)(4 - i);
            for (int j = i + 1; j < 4; j++)
                code += to[j] < to[i];
        }
        counts[code]++;
    }
    cr_assert_lt(chi_squared(counts, 24, DRAWS), 49.7);
}

Test(permutation, neighbours_land_independently) {
    enum { COUNT = 100000 };
    int counts[100] = {0};
    for (uint64_t i = 0; i < COUNT; i += 2)
        counts[rc_permute(i, COUNT, 5) / 10000 * 10 + rc_permute(i + 1, COUNT, 5) / 10000]++;
    cr_assert_lt(chi_squared(counts, 100, COUNT / 2), 148.2);
}

Test(sampler, counts_beyond_32_bits_and_skips_empty_episodes) {
    const rc_sampler_episode episodes[] = {{0, 0}, {0, INT32_MAX}, {0, INT32_MAX},
                                           {0, 0}, {0, 5},         {0, 0}};
    rc_sampler *sampler;
    cr_assert(rc_sampler_open(episodes, 6, NULL, 1, false, &sampler, NULL));
    rc_sample_id got[3];
    const rc_sample_id wanted[] = {{4, 3}, {4, 4}, {1, 0}};
    rc_sampler_draw(sampler, 0, 0, 2 * (uint64_t)INT32_MAX + 3, 3, got);
    cr_assert_arr_eq(got, wanted, sizeof got);
    rc_sampler_close(sampler);
}

static void check_steps(rc_stride stride) {
    uint64_t position = 0, expected = 0, steps = 0;
    for (rc_step step; (step = rc_step_at(&stride, position)).count;
         position = step.next, steps++) {
        for (rc_stride each = stride; each.rank < stride.world; each.rank++) {
            rc_step own = rc_step_at(&each, position);
            cr_assert(own.first == expected && own.count == step.count && own.next == step.next);
            expected += own.count;
        }
    }
    uint64_t unit = stride.drop_last ? (uint64_t)stride.batch_size * stride.world : stride.world;
    uint64_t rounded = (stride.samples + (stride.drop_last ? 0 : unit - 1)) / unit * unit;
    cr_assert_eq(expected, rounded);
    cr_assert_eq(steps, rc_steps_per_epoch(&stride));
}

Test(step, ranks_take_consecutive_equal_runs) {
    for (uint64_t samples = 1; samples < 40; samples++)
        for (uint32_t batch_size = 1; batch_size < 6; batch_size++)
            for (uint32_t world = 1; world < 6; world++)
                for (int drop_last = 0; drop_last < 2; drop_last++)
                    check_steps((rc_stride){samples, batch_size, 0, world, drop_last});
}

Test(holdout, takes_the_nearest_count_but_never_none_or_all) {
    static const struct {
        double fraction;
        int32_t count, wanted;
    } cases[] = {{0.01, 2, 1}, {0.99, 2, 1}, {0.1, 10, 1}, {0.26, 10, 3}, {0.5, 97, 49}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        for (uint64_t seed = 0; seed < 20; seed++) {
            rc_holdout_entry entries[97];
            for (int32_t e = 0; e < cases[i].count; e++)
                entries[e] = (rc_holdout_entry){e / (1 + (int32_t)seed), e, .identity = e % 5};
            rc_holdout_mark(entries, cases[i].count, cases[i].fraction, seed);
            int held = 0;
            for (int32_t e = 0; e < cases[i].count; e++)
                held += entries[e].validation;
            cr_assert_eq(held, cases[i].wanted);
        }
    }
}
