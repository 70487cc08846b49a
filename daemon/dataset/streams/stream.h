/* One stream of one episode: its rows and their clock. */
#pragma once

#include "daemon/base/identity.h"
#include "daemon/dataset/streams/stamps.h"
#include "kernels/pick.h"

typedef struct rc_stream {
    rc_view view;
    rc_timeline timeline;
    rc_kinds_spec kinds; /* those that its spec declares, and then those that were recognised */
    rc_image_kind image;
    rc_interp interp;
    double precision; /* of its clock: instants that are closer may be the same */
    double step;      /* between its rows: with stamps the median, and 0 if there is just one */
    double tolerance, max_gap;
    double held;              /* the seconds for which a latched stream's last row stays valid */
    const uint8_t *is_padded; /* for each row, as a resampled file marks them; NULL if none is */
    bool has_gaps;            /* between its stamps, or as such rows */
    bool is_constant; /* it has one row, which an infinite tolerance gives to every target */
} rc_stream;

/* For kernels/pick.h on the host. It has no rows. */
static inline rc_track rc_stream_track(const rc_stream *stream) {
    return (rc_track){.clock = stream->timeline.clock,
                      .tolerance = stream->tolerance,
                      .max_gap = stream->max_gap,
                      .held = stream->held,
                      .interp = (uint8_t)stream->interp};
}

/* The kernels do not see `is_padded`, so the host picks for such a stream and calls this. */
static inline rc_pick rc_stream_mark_padding(const rc_stream *stream, rc_pick pick) {
    if (stream->is_padded && pick.cover == RC_COVER_REAL &&
        ((pick.weight != 1 && stream->is_padded[pick.row]) ||
         (pick.weight != 0 && stream->is_padded[pick.row + 1])))
        pick = (rc_pick){0, pick.row + (pick.weight == 1), RC_COVER_GAP};
    return pick;
}

static inline rc_pick rc_stream_pick_at(const rc_stream *stream, rc_target target) {
    rc_track track = rc_stream_track(stream);
    return rc_stream_mark_padding(stream, rc_pick_at(&track, target));
}

/* Whether `target` is padding before the first row. */
static inline bool rc_stream_starts_after(const rc_stream *stream, rc_target target) {
    return target.time < rc_timeline_start(&stream->timeline) &&
           rc_stream_pick_at(stream, target).cover == RC_COVER_OUTSIDE;
}

/* `rows` count along the stream's clock, here and below. Frames are decoded. */
bool rc_stream_read(rc_store *store, const rc_stream *stream, rc_rows rows, void *out,
                    rc_error *error);

/* For a view with a codec. The caller frees `packets`, after a failure too. */
bool rc_stream_read_packets(rc_store *store, const rc_stream *stream, rc_rows rows,
                            rc_blobs *packets, rc_error *error);

/* Starts on the bytes of these rows, and does not wait. Faults are left to the read. */
void rc_stream_prefetch(rc_store *store, const rc_stream *stream, rc_rows rows);

/* Puts file, dataset and row in front of the message. */
void rc_stream_blame(const rc_stream *stream, int32_t row, rc_error *error);

/* For a stream of a resampled file that has its clock: takes the rows that the array NAME_is_pad
 * beside it marks as held across a gap, if there is one. */
bool rc_stream_read_marks(const rc_input *input, const rc_location *location, rc_stream *stream,
                          rc_error *error);

/* Adds all that decides the stream's rows, and nothing else: not its clock's instants. */
void rc_stream_identity(const rc_stream *stream, rc_identity *identity);
