/* What counts as a gap between stamps. */
#include "daemon/dataset/rules/rules.h"

#include "daemon/base/select.h"

#include <stdlib.h>

/* A few dropped rows are no gap yet, and nor is the hiccup of a fast sensor. */
static const double gap_steps = 5, shortest_gap = 0.1;

double rc_median_step(double *steps, int32_t count) {
    int32_t positive = 0;
    for (int32_t i = 0; i < count; i++)
        if (steps[i] > 0)
            steps[positive++] = steps[i];
    return positive ? rc_median(steps, positive) : 0;
}

double rc_default_max_gap(double usual_step) {
    return fmax(gap_steps * usual_step, shortest_gap);
}

static bool measure_steps(const rc_clock *clock, double *usual, double *longest, rc_error *error) {
    if (!clock->stamps) {
        *usual = *longest = 1 / clock->rate;
        return true;
    }
    double *steps = calloc((size_t)clock->count, sizeof *steps);
    if (!steps)
        return rc_fail_memory(error);
    *longest = 0;
    for (int32_t row = 1; row < clock->count; row++) {
        steps[row - 1] = clock->stamps[row] - clock->stamps[row - 1];
        *longest = steps[row - 1] > *longest ? steps[row - 1] : *longest;
    }
    *usual = rc_median_step(steps, clock->count - 1);
    free(steps);
    return true;
}

bool rc_stream_find_gaps(const rc_stream_spec *spec, rc_stream *stream, rc_error *error) {
    double longest;
    if (!measure_steps(&stream->timeline.clock, &stream->step, &longest, error))
        return false;
    double most = spec->max_gap > 0                      ? spec->max_gap
                  : stream->interp == RC_INTERP_PREVIOUS ? INFINITY
                                                         : rc_default_max_gap(stream->step);
    /* Rounding must not turn a spacing of exactly max_gap into a gap. */
    stream->max_gap = most + stream->precision;
    stream->has_gaps = longest > stream->max_gap;
    return true;
}
