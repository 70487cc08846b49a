/* Counts values by their first 16 significant bits, in memory that does not grow with their number.
 * That is exact for uint8, uint16 and the half types, and otherwise within 2^-16 of a value. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { RC_HISTOGRAM_PAGES = 512 };

/* Starts out zeroed. A page of 256 KiB is made for each sign and power of two that occurs. */
typedef struct rc_histogram {
    int64_t *pages[RC_HISTOGRAM_PAGES];
    bool is_out_of_memory;
} rc_histogram;

/* Leaves NaN out. */
void rc_histogram_add(rc_histogram *histogram, const double *values, int64_t count);

/* From 0 for the smallest. */
double rc_histogram_rank(const rc_histogram *histogram, int64_t rank);

void rc_histogram_free(rc_histogram *histogram);
