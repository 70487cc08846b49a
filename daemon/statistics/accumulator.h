/* The exact statistics of one column, in one pass and in memory for 4% of its values; or with
 * a histogram for its quantiles. The result depends only on the values and on how they were cut
 * into calls. */
#pragma once

#include "daemon/statistics/histogram.h"

#include <stddef.h>
#include <stdint.h>

typedef enum rc_measure {
    RC_MEAN,
    RC_STD,
    RC_MIN,
    RC_MAX,
    RC_Q01,
    RC_Q99,
    RC_MEASURE_COUNT
} rc_measure;

/* As a statistics file names them. */
extern const char *const rc_measure_names[RC_MEASURE_COUNT];

/* The smallest values so far: all that are under `limit`, and enough that equal it. */
typedef struct rc_tail {
    double *values;
    int64_t count;
    double limit;
} rc_tail;

typedef struct rc_accumulator {
    long double mean, squares; /* the latter of the distances from the mean */
    int64_t count, nans;
    double min, max;
    rc_tail low, high;       /* the high one holds its values negated */
    int64_t kept;            /* what a tail must keep for the quantile */
    rc_histogram *histogram; /* in the place of the tails; or NULL */
} rc_accumulator;

/* The doubles that an accumulator of up to `most` values needs. */
size_t rc_accumulator_room(int64_t most);
void rc_accumulator_init(rc_accumulator *accumulator, int64_t most, double *room);
void rc_accumulator_init_binned(rc_accumulator *accumulator, rc_histogram *histogram);

/* Leaves NaN out. */
void rc_accumulator_add(rc_accumulator *accumulator, const double *values, int64_t count);

/* All NaN without values. Quantiles follow NumPy's default rule, and std has ddof 0. */
void rc_accumulator_finish(rc_accumulator *accumulator, double measures[RC_MEASURE_COUNT]);
