#include "daemon/sampler/sampler.h"

#include "daemon/sampler/permutation.h"

#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

struct rc_sampler {
    bool shuffle;
    int32_t episode_count;
    int32_t item_count; /* 0 without weights */
    /* Running totals, each with one entry more than it has episodes or items. */
    uint64_t *episode_starts, *item_starts, *draw_starts;
    uint64_t storage[];
};

/* The last of `count` ranges that starts at or before `value`, which skips empty ranges. */
static int32_t range_of(const uint64_t *starts, int32_t count, uint64_t value) {
    int32_t found = 0;
    for (int32_t span = count; span > 1; span -= span / 2)
        found += starts[found + span / 2] <= value ? span / 2 : 0;
    return found;
}

/* Rounding the running share keeps every item within one draw of its own, and the sum exact. It
 * is in double, since long double would round a tie differently on x86 and on Arm. */
static void divide_draws(rc_sampler *sampler, const double *weights) {
    double total = 0, running = 0;
    for (int32_t i = 0; i < sampler->item_count; i++)
        total += weights[i];
    uint64_t samples = sampler->episode_starts[sampler->episode_count];
    for (int32_t i = 0; i < sampler->item_count; i++) {
        running += weights[i];
        sampler->draw_starts[i + 1] = (uint64_t)llround(running / total * (double)samples);
    }
}

bool rc_sampler_open(const rc_sampler_episode *episodes, int32_t episode_count,
                     const double *weights, int32_t item_count, bool shuffle, rc_sampler **sampler,
                     rc_error *error) {
    size_t totals = (size_t)episode_count + 2 * (size_t)item_count + 3;
    rc_sampler *made = calloc(1, sizeof *made + totals * sizeof(uint64_t));
    if (!made)
        return rc_fail_memory(error);
    made->shuffle = shuffle;
    made->episode_count = episode_count;
    made->item_count = weights ? item_count : 0;
    made->episode_starts = made->storage;
    made->item_starts = made->episode_starts + episode_count + 1;
    made->draw_starts = made->item_starts + item_count + 1;
    for (int32_t i = 0; i < episode_count; i++) {
        made->episode_starts[i + 1] = made->episode_starts[i] + (uint64_t)episodes[i].samples;
        made->item_starts[episodes[i].item + 1] += (uint64_t)episodes[i].samples;
    }
    for (int32_t i = 0; i < item_count; i++)
        made->item_starts[i + 1] += made->item_starts[i];
    if (weights)
        divide_draws(made, weights);
    *sampler = made;
    return true;
}

void rc_sampler_close(rc_sampler *sampler) {
    free(sampler);
}

uint64_t rc_sampler_hash_weights(const rc_sampler *sampler) {
    size_t size = (size_t)sampler->item_count * sizeof *sampler->draw_starts;
    return size ? XXH3_64bits(sampler->draw_starts, size) : 0;
}

/* An item's draws go round one permutation and carry on there in the next epoch. So an epoch uses
 * its samples evenly, and an item that is drawn seldom is still seen whole in time. */
static uint64_t weighted_sample(const rc_sampler *sampler, uint64_t seed, uint64_t epoch,
                                uint64_t draw) {
    int32_t item = range_of(sampler->draw_starts, sampler->item_count, draw);
    uint64_t draws = sampler->draw_starts[item + 1] - sampler->draw_starts[item];
    uint64_t samples = sampler->item_starts[item + 1] - sampler->item_starts[item];
    draw -= sampler->draw_starts[item];
    if (!sampler->shuffle)
        return sampler->item_starts[item] + draw % samples;
    uint64_t key = rc_random_key(seed, RC_DRAW_ITEM, (uint64_t)item);
    return sampler->item_starts[item] + rc_permute((epoch * draws + draw) % samples, samples, key);
}

void rc_sampler_draw(const rc_sampler *sampler, uint64_t seed, uint64_t epoch, uint64_t first,
                     uint32_t count, rc_sample_id *samples) {
    uint64_t total = sampler->episode_starts[sampler->episode_count];
    uint64_t key = rc_random_key(seed, RC_DRAW_EPOCH, epoch);
    uint64_t draws[RC_PERMUTED_AT_ONCE], position = first % total;
    for (int length; count > 0; count -= (uint32_t)length) {
        length = count < RC_PERMUTED_AT_ONCE ? (int)count : RC_PERMUTED_AT_ONCE;
        for (int i = 0; i < length; i++, position = position + 1 < total ? position + 1 : 0)
            draws[i] = position;
        if (sampler->shuffle)
            rc_permute_all(draws, length, total, key);
        for (int i = 0; i < length; i++) {
            uint64_t at =
                sampler->item_count ? weighted_sample(sampler, seed, epoch, draws[i]) : draws[i];
            int32_t episode = range_of(sampler->episode_starts, sampler->episode_count, at);
            *samples++ = (rc_sample_id){episode, (int32_t)(at - sampler->episode_starts[episode])};
        }
    }
}
