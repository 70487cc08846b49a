/* The rule that turns a step's tick into the rows of a mean or an increment. Like pick.h, both back
 * ends run it, and so does the host for rows that are not resident. */
#pragma once

#include "kernels/pick.h"

#include <stddef.h>

/* The time that a step stands for. A mean takes (before, start], and an increment [start, end). */
typedef struct rc_tick {
    double before, start, end;
} rc_tick;

/* Whether an output's ticks are those of its anchors, whose last takes all that remains. */
RC_SHARED bool rc_ticks_are_anchors(const rc_clock *anchors, double hz) {
    return hz == 0 || (!anchors->stamps && hz == anchors->rate);
}

/* One tick's end has the bits of the next one's start, so that they share out each row. */
RC_SHARED rc_tick rc_tick_of(const rc_clock *anchors, int32_t anchor, int32_t step, double hz) {
    if (!rc_ticks_are_anchors(anchors, hz)) {
        double time = rc_clock_time(anchors, anchor), steps = step;
        rc_tick own = {time + (steps - 1) / hz, time + steps / hz, time + (steps + 1) / hz};
        return own;
    }
    rc_target target = rc_target_of(anchors, anchor, step, 0);
    rc_tick tick = {target.time, target.time, target.time};
    int64_t row = (int64_t)anchor + step, last = anchors->count - 1;
    if (target.past_end)
        return tick;
    if (row <= last)
        tick.end = row < last ? rc_clock_time(anchors, row + 1) : INFINITY;
    if (row > 0 || !anchors->stamps)
        tick.before = rc_clock_time(anchors, row - 1);
    else if (last > 0)
        tick.before -= tick.end - tick.start;
    return tick;
}

/* So many whole rows have accrued, and this share of the next. */
typedef struct rc_accrued {
    int32_t rows;
    double share;
} rc_accrued;

/* All has accrued where padding begins, so that no mask hides the rest of the last row. */
RC_SHARED rc_accrued rc_accrued_by(const rc_track *track, double time) {
    rc_accrued accrued = {rc_clock_row(&track->clock, time), 0};
    bool is_last = accrued.rows == track->clock.count - 1;
    double start = rc_clock_time(&track->clock, accrued.rows);
    double end = is_last ? start + track->step : rc_clock_time(&track->clock, accrued.rows + 1);
    double since = time - start, until = end - time;
    if (since <= track->tolerance && (is_last || since - until <= RC_TIE_SECONDS))
        return accrued;
    if (until <= track->tolerance || (is_last && since - track->held > track->tolerance))
        accrued.rows++;
    else
        accrued.share = since / (end - start);
    return accrued;
}

RC_SHARED void rc_span_accrue(const rc_track *track, rc_tick tick, rc_pick pick,
                              rc_row_span *span) {
    /* A constant, known by its infinite tolerance, is the same amount in every tick. */
    if (!isfinite(track->tolerance)) {
        span->count = 1;
        span->head = 1;
        return;
    }
    rc_accrued from = rc_accrued_by(track, tick.start), to = rc_accrued_by(track, tick.end);
    if (to.rows < from.rows || (to.rows == from.rows && to.share <= from.share))
        return;
    span->first = from.rows - pick.row;
    span->count = to.rows - from.rows + (to.share > 0);
    span->tail = to.share > 0 ? to.share : 1;
    span->head = (span->count == 1 ? span->tail : 1) - from.share;
}

RC_SHARED void rc_span_average(const rc_track *track, rc_tick tick, rc_pick pick,
                               rc_row_span *span) {
    const double *stamps = track->clock.stamps;
    rc_target before = {tick.before, false};
    bool from_start = rc_clock_time(&track->clock, 0) - tick.before > track->tolerance;
    int32_t first = from_start ? 0 : rc_pick_at(track, before).row + 1;
    if (first >= pick.row)
        return;
    span->earlier = pick.row - first;
    span->lead = span->step = stamps ? track->step : 1;
    if (!stamps)
        return;
    span->stamps = stamps + pick.row;
    span->max_gap = track->max_gap;
    /* The first row's own step may begin long before the tick does. */
    double own = first > 0 ? stamps[first] - stamps[first - 1] : track->step;
    double inside = stamps[first] - tick.before, most = inside > track->step ? inside : track->step;
    if (own <= track->max_gap)
        span->lead = own < most ? own : most;
}

RC_SHARED rc_row_span rc_span_of_none(void) {
    rc_row_span none = {0, 0, 0, 0, 0, 0, 0, 0, NULL};
    return none;
}

/* `pick` is the track's at the tick's start. */
RC_SHARED rc_row_span rc_span_at(const rc_track *track, rc_tick tick, rc_pick pick) {
    rc_row_span span = rc_span_of_none();
    if (track->accrues)
        rc_span_accrue(track, tick, pick, &span);
    if (track->interp == RC_INTERP_MEAN && !rc_pick_is_padding(pick))
        rc_span_average(track, tick, pick, &span);
    return span;
}
