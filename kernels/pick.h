/* The rule that turns an anchor and a step into rows and a weight. It is written once: both back
 * ends run it, and so does the engine for rows that are not resident. */
#pragma once

#include "kernels/plan.h"
#include "kernels/shared.h"

#include <math.h>

/* Distances that differ by less are equal: far above rounding, far below any sensor's period. */
#define RC_TIE_SECONDS 1e-9

typedef struct rc_target {
    double time;
    bool past_end; /* the step ran off the anchor stream's recorded stamps */
} rc_target;

/* `row` may lie outside a clock that has no stamps. */
RC_SHARED double rc_clock_time(const rc_clock *clock, int64_t row) {
    return clock->stamps ? clock->stamps[row] : clock->start + (double)row / clock->rate;
}

RC_SHARED rc_target rc_target_of(const rc_clock *anchors, int32_t anchor, int32_t step, double hz) {
    rc_target target = {0, false};
    if (hz > 0) {
        target.time = rc_clock_time(anchors, anchor) + (double)step / hz;
        return target;
    }
    int64_t row = (int64_t)anchor + step;
    if (anchors->stamps && (row < 0 || row >= anchors->count)) {
        target.past_end = true;
        row = row < 0 ? 0 : anchors->count - 1;
    }
    target.time = rc_clock_time(anchors, row);
    return target;
}

/* The last row at or before `time`, or row 0 if there is none. */
RC_SHARED int32_t rc_clock_row(const rc_clock *clock, double time) {
    if (clock->stamps) {
        int32_t row = 0;
        for (int32_t span = clock->count; span > 1; span -= span / 2)
            row += clock->stamps[row + span / 2] <= time ? span / 2 : 0;
        return row;
    }
    int32_t last = clock->count - 1;
    double guess = (time - clock->start) * clock->rate;
    int32_t row = guess <= 0 ? 0 : guess >= last ? last : (int32_t)guess;
    /* The product can round across a row: 0.29 * 100 is under 29. */
    if (row < last && rc_clock_time(clock, row + 1) <= time)
        return row + 1;
    return row > 0 && rc_clock_time(clock, row) > time ? row - 1 : row;
}

/* `row` is rc_clock_row() of the target, found by whichever search suits the caller. */
RC_SHARED rc_pick rc_pick_near(const rc_track *track, rc_target target, int32_t row) {
    rc_pick pick = {0, row, RC_COVER_REAL};
    double before = rc_clock_time(&track->clock, row);
    double since = target.time - before;
    if (since <= 0 || row == track->clock.count - 1) {
        if (-since > track->tolerance || since - track->held > track->tolerance)
            pick.cover = RC_COVER_OUTSIDE;
    } else {
        double after = rc_clock_time(&track->clock, row + 1);
        double until = after - target.time;
        int32_t nearer = since - until > RC_TIE_SECONDS ? row + 1 : row;
        bool on_stamp = since <= track->tolerance || until <= track->tolerance;
        if (!on_stamp && after - before > track->max_gap)
            pick.cover = RC_COVER_GAP;
        else if (on_stamp || track->interp == RC_INTERP_NEAREST)
            pick.row = nearer;
        else if (track->interp == RC_INTERP_LINEAR)
            pick.weight = since / (after - before);
        else if (track->interp == RC_INTERP_NEAREST_BY_WEIGHT)
            pick.weight = nearer - row;
    }
    /* A constant, known by its infinite tolerance, lies outside no window. */
    if (target.past_end && isfinite(track->tolerance))
        pick.cover = RC_COVER_OUTSIDE;
    return pick;
}

/* The interpolation of a staged output's track. */
RC_SHARED rc_interp rc_staged_interp(rc_interp interp) {
    return interp == RC_INTERP_NEAREST ? RC_INTERP_NEAREST_BY_WEIGHT : interp;
}

RC_SHARED rc_pick rc_pick_at(const rc_track *track, rc_target target) {
    return rc_pick_near(track, target, rc_clock_row(&track->clock, target.time));
}
