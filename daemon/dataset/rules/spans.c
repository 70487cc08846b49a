/* Streams that cover too little of their episode. */
#include "daemon/dataset/streams/timing.h"

#include <stdio.h>

static const double refused_share = 0.5, warned_share = 0.1;

typedef struct span {
    double start, end;
} span;

/* With a step to spare at each end, since no two sensors start or stop together. */
static span covered_by(const rc_stream *stream) {
    double slack = stream->step + stream->precision;
    return (span){rc_timeline_start(&stream->timeline) - slack,
                  rc_timeline_end(&stream->timeline) + stream->held + slack};
}

static double uncovered(span whole, span part) {
    return fmax(part.start - whole.start, 0) + fmax(whole.end - part.end, 0);
}

double rc_stream_uncovered(const rc_stream *stream, double start, double end) {
    return uncovered((span){start, end}, covered_by(stream));
}

/* A latched value may have been published long before. */
static span episode_span(const rc_timing *timing) {
    span whole = {INFINITY, -INFINITY};
    for (const rc_timed_stream *d = timing->streams; d < timing->streams + timing->count; d++)
        if (!d->spec->latched)
            whole = (span){fmin(whole.start, rc_timeline_start(&d->stream->timeline)),
                           fmax(whole.end, rc_timeline_end(&d->stream->timeline))};
    return whole;
}

static const rc_timed_stream *longest_of(const rc_timing *timing, span whole) {
    const rc_timed_stream *longest = timing->streams;
    for (const rc_timed_stream *d = timing->streams; d < timing->streams + timing->count; d++)
        if (uncovered(whole, covered_by(d->stream)) < uncovered(whole, covered_by(longest->stream)))
            longest = d;
    return longest;
}

static void describe(const rc_timing *timing, const rc_timed_stream *d, span whole, double share,
                     rc_error *text) {
    const rc_array *array = &d->stream->view.array;
    double late = rc_timeline_start(&d->stream->timeline) - whole.start;
    double early = whole.end - rc_timeline_end(&d->stream->timeline);
    char latch[256];
    snprintf(latch, sizeof latch, "; or if its last row stays valid, give '%.100s' `latched: true`",
             d->spec->name);
    if (late > early)
        rc_error_set(text, RC_ERROR_DATA, "starts %.3g s late", late);
    else if (d->rows < array->rows)
        rc_error_set(text, RC_ERROR_DATA, "is NaN from row %d on", array->first_row + d->rows);
    else
        rc_error_set(text, RC_ERROR_DATA, "ends %.3g s early", early);
    char anchors[256];
    snprintf(anchors, sizeof anchors,
             "write `anchors: {stream: %.100s}` and give the outputs `mask: true`",
             longest_of(timing, whole)->spec->name);
    rc_error_set(text, RC_ERROR_DATA,
                 "%s: %s %s, which cuts away %.0f%% of its episode. To keep that, %s%s",
                 array->file->path, array->path, text->message, 100 * share,
                 timing->is_rewritten
                     ? "take the stream out of the spec, and leave it and its stamps as they are "
                       "with --copy"
                     : anchors,
                 late > early ? "" : latch);
}

bool rc_timing_check_spans(const rc_timing *timing, const rc_stream *only, rc_error *warning,
                           rc_error *error) {
    span whole = episode_span(timing), common = whole;
    const rc_timed_stream *worst = NULL;
    warning->status = RC_OK;
    for (const rc_timed_stream *d = timing->streams; d < timing->streams + timing->count; d++) {
        span own = covered_by(d->stream);
        if ((only && d->stream != only) || rc_doubts_have(d->spec->accept, RC_DOUBT_SHORT_STREAM))
            continue;
        common = (span){fmax(common.start, own.start), fmin(common.end, own.end)};
        if (!worst || uncovered(whole, own) > uncovered(whole, covered_by(worst->stream)))
            worst = d;
    }
    if (!worst || !(whole.end > whole.start))
        return true;
    /* The slack decides whether anything is lost, but not how much. */
    const rc_stream *stream = worst->stream;
    double lost = uncovered(whole, common);
    double share =
        lost > 0 ? fmin((lost + stream->step) / (whole.end - whole.start + stream->step), 1) : 0;
    /* Anchors on a stream of rare events are meant to be few, unless it has gone NaN. */
    bool is_chosen = only && worst->rows == stream->view.array.rows;
    if (share <= (is_chosen ? refused_share : warned_share))
        return true;
    describe(timing, worst, whole, share, warning);
    if (share <= refused_share || is_chosen)
        return true;
    return rc_doubt_fail(RC_DOUBT_SHORT_STREAM, worst->spec->name, error, "%s", warning->message);
}
