/* The host's side of means and increments: the rows that a step of such a stream reads. */
#pragma once

#include "daemon/dataset/streams/stream.h"
#include "kernels/span.h"

/* Whether some column is an increment. */
bool rc_stream_has_increment(const rc_stream *stream);

/* Whether it has that, or `interp: mean`. */
bool rc_stream_has_spans(const rc_stream *stream);

/* As rc_stream_track(), for a staged output. */
rc_track rc_staged_track(const rc_stream *stream);

/* `pick` is the stream's at the tick's start. A mean leaves out the rows up to a padded one. */
rc_row_span rc_stream_span(const rc_stream *stream, rc_tick tick, rc_pick pick);

/* All that a step reads, which follow each other. `span` may be NULL. */
rc_rows rc_span_rows(rc_pick pick, const rc_row_span *span);

/* The most rows that `steps` of an output with this `hz` read of the stream, at any anchor. */
size_t rc_most_span_rows(const rc_stream *stream, const rc_clock *anchors, double hz, size_t steps);
