/* Gives each of an episode's streams its clock. */
#pragma once

#include "daemon/dataset/streams/stream.h"

/* What is known of a stream until its clock is made. */
typedef struct rc_timed_stream {
    const rc_stream_spec *spec;
    rc_stream *stream;       /* with its view open */
    int32_t rows;            /* that count */
    const rc_stamps *stamps; /* shared by streams that name the same clock; or NULL */
    double hz;               /* without stamps; 0 where rows are only counted */
} rc_timed_stream;

typedef struct rc_timing {
    const rc_spec *spec;
    const rc_location *location;
    rc_input lasting, scratch; /* for the clocks, and for the stamps as recorded */
    double stated_hz;
    rc_timed_stream *streams; /* each with its `spec`, `stream` and `rows`; no constants */
    int32_t count;
    bool is_rewritten; /* by `resample`, which has no anchors or masks to offer */
    /* The results. */
    rc_instant origin; /* zero without stamps */
    bool in_seconds, one_clock;
} rc_timing;

/* False if either is NULL. */
bool rc_same_time(const rc_time_spec *a, const rc_time_spec *b);

bool rc_timing_settle(rc_timing *timing, rc_error *error);

/* rules/spans.c: for anchors that lie only where all streams do, or with `only` where that one
 * does. Refuses `short_stream`. A smaller loss is described in `warning`, and else its status is
 * RC_OK. */
bool rc_timing_check_spans(const rc_timing *timing, const rc_stream *only, rc_error *warning,
                           rc_error *error);

/* The seconds from `start` to `end` that lie over a step outside the stream. */
double rc_stream_uncovered(const rc_stream *stream, double start, double end);

/* t0 + k/hz, over the span that all the streams cover. */
bool rc_timing_ticks(const rc_timing *timing, double hz, rc_clock *ticks, rc_error *error);
