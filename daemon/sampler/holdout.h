/* The split of whole episodes into a train and a validation part. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct rc_holdout_entry {
    int32_t item;
    int32_t index;     /* the caller's own, since the entries get reordered */
    uint64_t identity; /* a hash of what names the episode within its item */
    uint64_t lot;
    bool validation;
} rc_holdout_entry;

/* Sets `validation` among at least two episodes: for the nearest whole number to their share, but
 * never none or all. Each item gives its own share, to within one episode. An episode's lot hangs
 * on its identity alone, so adding or losing others hardly ever moves it across. */
void rc_holdout_mark(rc_holdout_entry *entries, int32_t count, double fraction, uint64_t seed);
