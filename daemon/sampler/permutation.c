#include "daemon/sampler/permutation.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* A Feistel network mixes poorly on very few bits, so small counts borrow a larger domain. */
enum { ROUNDS = 8, LEAST_BITS = 6 };

uint64_t rc_random_key(uint64_t seed, rc_draw purpose, uint64_t counter) {
    uint64_t words[] = {seed, purpose, counter};
    return XXH3_64bits(words, sizeof words);
}

static uint64_t encipher(uint64_t value, int bits, uint64_t key) {
    int low_bits = bits / 2;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        int high_bits = bits - low_bits;
        uint64_t low = value & (((uint64_t)1 << low_bits) - 1);
        uint64_t input = round << 56 | low;
        /* Adding, unlike XOR, also reaches the odd permutations. */
        uint64_t high = (value >> low_bits) + XXH3_64bits_withSeed(&input, sizeof input, key);
        value = low << high_bits | (high & (((uint64_t)1 << high_bits) - 1));
        low_bits = high_bits;
    }
    return value;
}

uint64_t rc_permute(uint64_t index, uint64_t count, uint64_t key) {
    if (count < 2)
        return index;
    int bits = 64 - __builtin_clzll(count - 1);
    /* Following the cycle until it is back in range keeps the map one to one. */
    do
        index = encipher(index, bits < LEAST_BITS ? LEAST_BITS : bits, key);
    while (index >= count);
    return index;
}
