/* Shuffling without state: any element of a keyed permutation, at once.
 * Saved states depend on these exact results, so they never change. */
#pragma once

#include <stdint.h>

/* Keeps the draws of one seed apart. */
typedef enum rc_draw {
    RC_DRAW_EPOCH = 1,
    RC_DRAW_ITEM = 2,
    RC_DRAW_HOLDOUT = 3,
    RC_DRAW_SAMPLE = 4,
    RC_DRAW_ANCHOR = 5,
    RC_DRAW_CROP = 6,
    RC_DRAW_JITTER = 7
} rc_draw;

uint64_t rc_random_key(uint64_t seed, rc_draw purpose, uint64_t counter);

/* Where `index` goes in the permutation of [0, count) that `key` names. */
uint64_t rc_permute(uint64_t index, uint64_t count, uint64_t key);

/* The same in place, and several times as fast, for up to RC_PERMUTED_AT_ONCE indexes. */
enum { RC_PERMUTED_AT_ONCE = 128 };
void rc_permute_all(uint64_t *indexes, int length, uint64_t count, uint64_t key);
