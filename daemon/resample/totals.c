#include "daemon/resample/totals.h"

#include <math.h>

/* Recorded stamps keep their nominal rate no better than this. */
static const double rate_tolerance = 0.05;

void rc_totals_add(rc_totals *totals, rc_lengths lengths) {
    totals->hz = totals->episodes == 0                                          ? lengths.hz
                 : fabs(lengths.hz - totals->hz) <= rate_tolerance * totals->hz ? totals->hz
                                                                                : 0;
    totals->before += lengths.before;
    totals->after += lengths.after;
    totals->episodes++;
}

double rc_totals_convert(rc_quantity kind, double old, rc_totals totals, double hz) {
    if (kind == RC_QUANTITY_RATE || kind == RC_QUANTITY_PERIOD) {
        double old_hz = kind == RC_QUANTITY_RATE ? old : 1 / old;
        return fabs(old_hz / hz - 1) < 1e-6                        ? old
               : !(fabs(old_hz / totals.hz - 1) <= rate_tolerance) ? NAN
               : kind == RC_QUANTITY_RATE                          ? hz
                                                                   : 1 / hz;
    }
    /* It may count the observations, or the steps between them. */
    for (int64_t more = -1; kind == RC_QUANTITY_LENGTH && more <= 1; more++)
        if (old == (double)(totals.before + more * totals.episodes))
            return (double)(totals.after + more * totals.episodes);
    /* The lengths of episodes that were left out are not known. */
    if (kind == RC_QUANTITY_LENGTH && totals.left_out > 0 && old > (double)totals.before)
        return (double)totals.after;
    return kind == RC_QUANTITY_EPISODES && old == (double)(totals.episodes + totals.left_out)
               ? (double)totals.episodes
               : NAN;
}
