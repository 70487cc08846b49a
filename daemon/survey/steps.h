/* What counts as a gap between stamps. */
#ifndef RC_SURVEY_STEPS_H
#define RC_SURVEY_STEPS_H

#include <stdbool.h>
#include <stdint.h>

/* The median of those above 0, from an even sample where there are many; 0 without any. */
double rc_usual_step(const double *steps, int32_t count);

/* One dropped row is not yet a gap. */
static inline bool rc_is_gap(double step, double usual) {
    return usual > 0 && step > 2.5 * usual;
}

#endif
