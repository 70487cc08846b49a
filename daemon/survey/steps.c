#include "daemon/survey/steps.h"

#include <stdlib.h>

enum { MOST_SAMPLED = 1024 };

static int compare_steps(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

double rc_usual_step(const double *steps, int32_t count) {
    double sample[MOST_SAMPLED];
    int64_t positive = 0, seen = 0, taken = 0;
    for (int32_t i = 0; i < count; i++)
        positive += steps[i] > 0;
    for (int32_t i = 0; i < count; i++)
        if (steps[i] > 0 && seen++ * MOST_SAMPLED >= taken * positive)
            sample[taken++] = steps[i];
    qsort(sample, (size_t)taken, sizeof *sample, compare_steps);
    return taken ? sample[(taken - 1) / 2] : 0;
}
