#include "daemon/sampler/permutation.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* A Feistel network mixes poorly on very few bits, so small counts borrow a larger domain. */
enum { ROUNDS = 8, LEAST_BITS = 6 };

uint64_t rc_random_key(uint64_t seed, rc_draw purpose, uint64_t counter) {
    uint64_t words[] = {seed, purpose, counter};
    return XXH3_64bits(words, sizeof words);
}

/* Round by round, so that the processor works on many values at once. */
static void encipher(uint64_t *values, int length, int bits, uint64_t key) {
    int low_bits = bits / 2;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        int high_bits = bits - low_bits;
        for (uint64_t *value = values; value < values + length; value++) {
            uint64_t low = *value & (((uint64_t)1 << low_bits) - 1);
            uint64_t input = round << 56 | low;
            /* Adding, unlike XOR, also reaches the odd permutations. */
            uint64_t high = (*value >> low_bits) + XXH3_64bits_withSeed(&input, sizeof input, key);
            *value = low << high_bits | (high & (((uint64_t)1 << high_bits) - 1));
        }
        low_bits = high_bits;
    }
}

void rc_permute_all(uint64_t *indexes, int length, uint64_t count, uint64_t key) {
    if (count < 2)
        return;
    int bits = 64 - __builtin_clzll(count - 1), places[RC_PERMUTED_AT_ONCE];
    uint64_t values[RC_PERMUTED_AT_ONCE];
    for (int i = 0; i < length; i++) {
        places[i] = i;
        values[i] = indexes[i];
    }
    /* Following a cycle until it is back in range keeps the map one to one. */
    for (int outside; length > 0; length = outside) {
        encipher(values, length, bits < LEAST_BITS ? LEAST_BITS : bits, key);
        outside = 0;
        for (int i = 0; i < length; i++) {
            indexes[places[i]] = values[outside] = values[i];
            places[outside] = places[i];
            outside += values[i] >= count;
        }
    }
}

uint64_t rc_permute(uint64_t index, uint64_t count, uint64_t key) {
    rc_permute_all(&index, 1, count, key);
    return index;
}
