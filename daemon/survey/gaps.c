#include "daemon/survey/gaps.h"

#include <stdlib.h>

enum { MOST_SAMPLED = 1024 };

static int compare_steps(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double median(double *sample, int64_t count) {
    qsort(sample, (size_t)count, sizeof *sample, compare_steps);
    return count ? sample[(count - 1) / 2] : 0;
}

double rc_usual_step(const double *steps, int32_t count) {
    double sample[MOST_SAMPLED];
    int64_t positive = 0, seen = 0, taken = 0;
    for (int32_t i = 0; i < count; i++)
        positive += steps[i] > 0;
    for (int32_t i = 0; i < count; i++)
        if (steps[i] > 0 && seen++ * MOST_SAMPLED >= taken * positive)
            sample[taken++] = steps[i];
    return median(sample, taken);
}

double rc_clock_usual_step(const rc_clock *clock) {
    double sample[MOST_SAMPLED];
    int64_t steps = clock->count - 1, taken = steps < MOST_SAMPLED ? steps : MOST_SAMPLED;
    for (int64_t i = 0; i < taken; i++) {
        const double *ends = clock->stamps + i * steps / taken;
        sample[i] = ends[1] - ends[0];
    }
    return median(sample, taken);
}
