#include "daemon/sampler/holdout.h"

#include "daemon/sampler/permutation.h"

/* Lines the episodes up item by item, shuffled within each, and takes evenly spaced ones. */
void rc_holdout_mark(const int32_t *items, int32_t count, double fraction, uint64_t seed,
                     bool *validation) {
    uint64_t total = (uint64_t)count, held = (uint64_t)(fraction * count + 0.5);
    held = held < 1 ? 1 : held > total - 1 ? total - 1 : held;
    uint64_t phase = rc_random_key(seed, RC_DRAW_HOLDOUT, UINT64_MAX) % total;
    for (int32_t first = 0, end = 0; first < count; first = end) {
        while (end < count && items[end] == items[first])
            end++;
        uint64_t key = rc_random_key(seed, RC_DRAW_HOLDOUT, (uint64_t)items[first]);
        for (int32_t i = first; i < end; i++) {
            uint64_t place =
                first + rc_permute((uint64_t)(i - first), (uint64_t)(end - first), key);
            validation[i] = (place * held + phase) % total < held;
        }
    }
}
