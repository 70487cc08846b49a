#include "daemon/statistics/histogram.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A bin is the top 24 bits of a float, turned so that bins are in the order of their values. */
enum { DROPPED_BITS = 8, PAGE_BINS = 1 << 15, SIGN = 1 << 23, ALL_BITS = 2 * SIGN - 1 };

static uint32_t bin_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = (bits + (1u << (DROPPED_BITS - 1))) >> DROPPED_BITS;
    return bits ^ (bits & SIGN ? ALL_BITS : SIGN);
}

static float value_of(uint32_t bin) {
    uint32_t bits = (bin ^ (bin & SIGN ? SIGN : ALL_BITS)) << DROPPED_BITS;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

void rc_histogram_add(rc_histogram *histogram, const double *values, int64_t count) {
    for (int64_t i = 0; i < count && !histogram->is_out_of_memory; i++) {
        if (isnan(values[i]))
            continue;
        uint32_t bin = bin_of((float)values[i]);
        int64_t **page = &histogram->pages[bin / PAGE_BINS];
        if (*page || (*page = calloc(PAGE_BINS, sizeof **page)))
            (*page)[bin % PAGE_BINS]++;
        else
            histogram->is_out_of_memory = true;
    }
}

double rc_histogram_rank(const rc_histogram *histogram, int64_t rank) {
    for (uint32_t page = 0; page < RC_HISTOGRAM_PAGES; page++)
        for (uint32_t i = 0; histogram->pages[page] && i < PAGE_BINS; i++)
            if ((rank -= histogram->pages[page][i]) < 0)
                return value_of(page * PAGE_BINS + i);
    return NAN;
}

void rc_histogram_free(rc_histogram *histogram) {
    for (int page = 0; page < RC_HISTOGRAM_PAGES; page++)
        free(histogram->pages[page]);
}
