#include "daemon/sampler/holdout.h"

#include "daemon/sampler/permutation.h"

#include <math.h>
#include <stdlib.h>

/* Equal names draw equal lots, and are then told apart by their places. */
static int compare_lots(const void *a, const void *b, void *seed) {
    const rc_holdout_entry *x = a, *y = b;
    if (x->lot != y->lot)
        return x->lot < y->lot ? -1 : 1;
    uint64_t x_place = rc_random_key(*(uint64_t *)seed, RC_DRAW_HOLDOUT, (uint64_t)x->index);
    uint64_t y_place = rc_random_key(*(uint64_t *)seed, RC_DRAW_HOLDOUT, (uint64_t)y->index);
    return (x_place > y_place) - (x_place < y_place);
}

static int compare_items_then_lots(const void *a, const void *b, void *seed) {
    const rc_holdout_entry *x = a, *y = b;
    return x->item != y->item ? x->item - y->item : compare_lots(a, b, seed);
}

void rc_holdout_mark(rc_holdout_entry *entries, int32_t count, double fraction, uint64_t seed) {
    int64_t held = llround(fraction * count);
    held = held < 1 ? 1 : held > count - 1 ? count - 1 : held;
    for (int32_t i = 0; i < count; i++)
        entries[i].lot = rc_random_key(seed, RC_DRAW_HOLDOUT, entries[i].identity);
    qsort_r(entries, (size_t)count, sizeof *entries, compare_items_then_lots, &seed);

    /* An item's whole share is certain, and only its next episode competes for what is left. */
    for (int32_t first = 0, end = 0; first < count; first = end) {
        while (end < count && entries[end].item == entries[first].item)
            end++;
        int64_t certain = (end - first) * held / count;
        for (int32_t i = first; i < end; i++)
            if (i - first != certain)
                entries[i].lot = i - first < certain ? 0 : UINT64_MAX;
    }
    qsort_r(entries, (size_t)count, sizeof *entries, compare_lots, &seed);
    for (int32_t i = 0; i < count; i++)
        entries[i].validation = i < held;
}
