#include "daemon/transforms/spans.h"

#include <sys/param.h>

/* A span's ends may move to a neighbouring stamp, and its pick reads two rows. */
enum { SPARE_ROWS = 8 };

bool rc_stream_has_increment(const rc_stream *stream) {
    for (size_t i = 0; i < stream->kinds.count; i++)
        if (stream->kinds.entries[i].kind == RC_KIND_INCREMENT)
            return true;
    return false;
}

bool rc_stream_has_spans(const rc_stream *stream) {
    return stream->interp == RC_INTERP_MEAN || rc_stream_has_increment(stream);
}

rc_track rc_staged_track(const rc_stream *stream) {
    rc_track track = rc_stream_track(stream);
    track.interp = (uint8_t)rc_staged_interp(stream->interp);
    track.step = stream->step;
    track.accrues = rc_stream_has_increment(stream);
    return track;
}

rc_row_span rc_stream_span(const rc_stream *stream, rc_tick tick, rc_pick pick) {
    rc_track track = rc_staged_track(stream);
    rc_row_span span = rc_span_at(&track, tick, pick);
    for (int32_t back = 1; stream->is_padded && back <= span.earlier; back++) {
        if (stream->is_padded[pick.row - back]) {
            span.earlier = back - 1;
            span.lead = span.step;
        }
    }
    return span;
}

rc_rows rc_span_rows(rc_pick pick, const rc_row_span *span) {
    int32_t first = 0, end = 1 + (pick.weight != 0);
    if (span) {
        first = MIN(span->first, -span->earlier);
        end = MAX(end, span->first + span->count);
    }
    return (rc_rows){NULL, pick.row + first, end - first};
}

static double longest_step(const rc_clock *clock) {
    if (!clock->stamps)
        return 1 / clock->rate;
    double longest = 0;
    for (int32_t row = 1; row < clock->count; row++)
        longest = fmax(longest, clock->stamps[row] - clock->stamps[row - 1]);
    return longest;
}

static size_t most_rows_within(const rc_clock *clock, double seconds) {
    if (!clock->stamps)
        return (size_t)fmin(ceil(seconds * clock->rate) + 1, clock->count);
    int32_t most = 0;
    for (int32_t first = 0, row = 0; row < clock->count; row++) {
        while (clock->stamps[row] - clock->stamps[first] > seconds)
            first++;
        most = MAX(most, row + 1 - first);
    }
    return (size_t)most;
}

size_t rc_most_span_rows(const rc_stream *stream, const rc_clock *anchors, double hz,
                         size_t steps) {
    const rc_clock *clock = &stream->timeline.clock;
    bool accrues = rc_stream_has_increment(stream), on_anchors = rc_ticks_are_anchors(anchors, hz);
    size_t ticks = (size_t)accrues + (stream->interp == RC_INTERP_MEAN);
    size_t in_tick = most_rows_within(clock, on_anchors ? longest_step(anchors) : 1 / hz);
    size_t rows = steps * (ticks * in_tick + SPARE_ROWS);
    if (accrues && on_anchors)
        rows += (size_t)(clock->count -
                         rc_clock_row(clock, rc_clock_time(anchors, anchors->count - 1)));
    return MIN(rows, (size_t)clock->count);
}
