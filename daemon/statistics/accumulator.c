#include "daemon/statistics/accumulator.h"

#include "daemon/base/select.h"

#include <math.h>

/* Few enough that summing them in double loses next to nothing. */
enum { BLOCK = 512 };

const char *const rc_measure_names[] = {"mean", "std", "min", "max", "q01", "q99"};

static int64_t tail_kept(int64_t most) {
    return most / 100 + 3;
}

static int64_t tail_room(int64_t kept) {
    return 2 * kept;
}

size_t rc_accumulator_room(int64_t most) {
    return 2 * (size_t)tail_room(tail_kept(most));
}

void rc_accumulator_init(rc_accumulator *accumulator, int64_t most, double *room) {
    int64_t kept = tail_kept(most);
    *accumulator = (rc_accumulator){.min = INFINITY,
                                    .max = -INFINITY,
                                    .low = {room, 0, INFINITY},
                                    .high = {room + tail_room(kept), 0, INFINITY},
                                    .kept = kept};
}

void rc_accumulator_init_binned(rc_accumulator *accumulator, rc_histogram *histogram) {
    *accumulator = (rc_accumulator){.min = INFINITY, .max = -INFINITY, .histogram = histogram};
}

static void offer(rc_tail *tail, int64_t kept, double sign, const double *values, int64_t count) {
    rc_tail own = *tail;
    for (int64_t i = 0, room = tail_room(kept); i < count; i++) {
        /* Stored in any case, since a branch here could not be predicted. */
        own.values[own.count] = sign * values[i];
        own.count += sign * values[i] < own.limit;
        if (own.count == room) {
            own.limit = rc_select_rank(own.values, own.count, kept - 1);
            own.count = kept;
        }
    }
    *tail = own;
}

/* Two passes over the block, and then Chan's rule to join it with the blocks before. */
static void add_block(rc_accumulator *accumulator, const double *values, int64_t size) {
    double sum = 0, min = INFINITY, max = -INFINITY;
    int64_t count = 0;
    for (int64_t i = 0; i < size; i++) {
        if (isnan(values[i]))
            continue;
        count++;
        sum += values[i];
        min = values[i] < min ? values[i] : min;
        max = values[i] > max ? values[i] : max;
    }
    accumulator->nans += size - count;
    if (count == 0)
        return;
    double centre = min == max ? min : sum / (double)count, offset = 0, squares = 0;
    for (int64_t i = 0; i < size; i++) {
        if (isnan(values[i]))
            continue;
        offset += values[i] - centre;
        squares += (values[i] - centre) * (values[i] - centre);
    }
    long double shift = (long double)offset / count, gap = centre - accumulator->mean + shift;
    long double share = (long double)count / (accumulator->count + count);
    accumulator->squares += squares - shift * offset + gap * gap * share * accumulator->count;
    accumulator->mean += gap * share;
    accumulator->count += count;
    accumulator->min = fmin(accumulator->min, min);
    accumulator->max = fmax(accumulator->max, max);
    if (accumulator->histogram) {
        rc_histogram_add(accumulator->histogram, values, size);
        return;
    }
    if (min < accumulator->low.limit)
        offer(&accumulator->low, accumulator->kept, 1, values, size);
    if (-max < accumulator->high.limit)
        offer(&accumulator->high, accumulator->kept, -1, values, size);
}

void rc_accumulator_add(rc_accumulator *accumulator, const double *values, int64_t count) {
    for (int64_t i = 0; i < count; i += BLOCK)
        add_block(accumulator, values + i, count - i < BLOCK ? count - i : BLOCK);
}

/* What a tail has not taken is infinite. */
static double tail_rank(rc_tail *tail, int64_t rank) {
    return rank < tail->count ? rc_select_rank(tail->values, tail->count, rank) : INFINITY;
}

static double value_of_rank(rc_accumulator *accumulator, int64_t rank) {
    int64_t last = accumulator->count - 1;
    rank = rank < last ? rank : last;
    if (accumulator->histogram)
        return fmin(fmax(rc_histogram_rank(accumulator->histogram, rank), accumulator->min),
                    accumulator->max);
    return rank < accumulator->kept ? tail_rank(&accumulator->low, rank)
                                    : -tail_rank(&accumulator->high, last - rank);
}

static double quantile(rc_accumulator *accumulator, double share) {
    double position = (double)(accumulator->count - 1) * share, weight = position - floor(position);
    double a = value_of_rank(accumulator, (int64_t)position),
           b = value_of_rank(accumulator, (int64_t)position + 1);
    if (weight == 0)
        return a;
    return weight < 0.5 ? a + (b - a) * weight : b - (b - a) * (1 - weight);
}

void rc_accumulator_finish(rc_accumulator *accumulator, double measures[RC_MEASURE_COUNT]) {
    for (int i = 0; i < RC_MEASURE_COUNT; i++)
        measures[i] = NAN;
    if (accumulator->count == 0)
        return;
    measures[RC_MEAN] = (double)accumulator->mean;
    measures[RC_STD] =
        (double)sqrtl((accumulator->squares < 0 ? 0 : accumulator->squares) / accumulator->count);
    measures[RC_MIN] = accumulator->min;
    measures[RC_MAX] = accumulator->max;
    measures[RC_Q01] = quantile(accumulator, 0.01);
    measures[RC_Q99] = quantile(accumulator, 0.99);
}
