/* What counts as a gap between stamps. */
#ifndef RC_SURVEY_GAPS_H
#define RC_SURVEY_GAPS_H

#include "kernels/plan.h"

/* The median of those above 0, from an even sample where there are many; 0 without any. */
double rc_usual_step(const double *steps, int32_t count);

/* The same for the steps of a clock with stamps. */
double rc_clock_usual_step(const rc_clock *clock);

/* In usual steps. One dropped row is not yet a gap. */
#define RC_GAP_STEPS 2.5

static inline bool rc_is_gap(double step, double usual) {
    return usual > 0 && step > RC_GAP_STEPS * usual;
}

#endif
