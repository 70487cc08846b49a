#include "daemon/resample/track.h"

#include "kernels/pick.h"

double rc_output_track_time(const rc_output_track *course, int32_t tick) {
    return rc_clock_time(&course->ticks, (int64_t)tick + course->is_next);
}

double rc_output_track_rate(const rc_output_track *course) {
    const rc_clock *clock = &course->stream.timeline.clock;
    double longest = rc_default_max_gap(course->stream.step), seconds = 0, steps = 0;
    if (!clock->stamps)
        return clock->rate;
    for (int32_t row = 1; row < clock->count; row++) {
        double step = clock->stamps[row] - clock->stamps[row - 1];
        seconds += step <= longest ? step : 0;
        steps += step <= longest;
    }
    return steps > 0 ? steps / seconds : 0;
}

rc_pick rc_output_track_pick(const rc_output_track *course, int32_t tick) {
    const rc_stream *stream = &course->stream;
    rc_track track = rc_stream_track(stream);
    if (stream->kinds.count && course->blends)
        track.interp = (uint8_t)rc_staged_interp(stream->interp);
    return rc_stream_mark_padding(
        stream, rc_pick_at(&track, (rc_target){rc_output_track_time(course, tick), false}));
}

static bool was_padding(const rc_stream *stream, int32_t row) {
    return stream->is_padded && stream->is_padded[row];
}

rc_row_choice rc_output_track_choose(const rc_output_track *course, int32_t tick) {
    const rc_stream *stream = &course->stream;
    const rc_timeline *timeline = &stream->timeline;
    int32_t last = timeline->clock.count - 1;
    if (tick == course->length - 1 && (course->keeps_last || course->ends_in_nan))
        return (rc_row_choice){stream->view.array.rows - 1, .is_pad = was_padding(stream, last)};
    if (tick == 0 && course->keeps_first)
        return (rc_row_choice){.is_pad = was_padding(stream, 0)};
    rc_pick pick = rc_output_track_pick(course, tick);
    bool is_pad = pick.cover == RC_COVER_GAP ||
                  (pick.cover == RC_COVER_OUTSIDE && was_padding(stream, pick.row));
    /* A flag of the first or the last row is set once, however many ticks that row lasts. */
    int32_t row = rc_timeline_row(timeline, pick.row);
    pick.row += course->keeps_first && row == 0 && pick.row < last;
    pick.row -= course->keeps_last && row == stream->view.array.rows - 1 && pick.row > 0;
    return (rc_row_choice){rc_timeline_row(timeline, pick.row),
                           pick.weight != 0 ? rc_timeline_row(timeline, pick.row + 1) : 0,
                           pick.weight, is_pad};
}

bool rc_output_track_has_padding(const rc_output_track *course) {
    for (int32_t tick = 0; course->stream.has_gaps && tick < course->length; tick++)
        if (rc_output_track_choose(course, tick).is_pad)
            return true;
    return false;
}

bool rc_output_track_advance(rc_output_track *course, rc_arena *arena, rc_error *error) {
    rc_clock *clock = &course->stream.timeline.clock;
    if (!clock->stamps) {
        clock->start += 1 / clock->rate;
        return true;
    }
    int32_t last = clock->count - 1;
    double *stamps = rc_arena_array(arena, (size_t)clock->count, sizeof *stamps);
    if (!stamps)
        return rc_fail_memory(error);
    for (int32_t row = 0; row < last; row++)
        stamps[row] = clock->stamps[row + 1];
    /* No stamp says when the last step ended, so it is as long as the others. */
    stamps[last] = clock->stamps[last] + (last ? (clock->stamps[last] - clock->stamps[0]) / last
                                               : 1 / course->ticks.rate);
    double tick = rc_output_track_time(course, course->length - 1);
    if (fabs(stamps[last] - tick) <= 2 * course->stream.precision && tick > clock->stamps[last])
        stamps[last] = tick;
    clock->stamps = stamps;
    return true;
}

int32_t rc_output_track_lead(const rc_output_track *course) {
    int32_t lead = 0;
    while (lead < course->length - 1 &&
           rc_stream_starts_after(&course->stream,
                                  (rc_target){rc_output_track_time(course, lead), false}))
        lead++;
    return lead;
}
