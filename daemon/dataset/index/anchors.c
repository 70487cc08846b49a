/* The instants of an episode at which samples are taken. */
#include "daemon/dataset/index/indexer.h"

#include <math.h>

/* A latched stream lasts as long as the longest. */
static const rc_stream *shortest_stream(const rc_timing *timing) {
    const rc_stream *shortest = NULL;
    for (const rc_draft *d = timing->drafts; d < timing->drafts + timing->count; d++)
        if (d->stream->held == 0 &&
            (!shortest || d->stream->timeline.clock.count < shortest->timeline.clock.count))
            shortest = d->stream;
    return shortest;
}

static bool check_spans(rc_indexer *indexer, const rc_timing *timing, const rc_episode *episode,
                        rc_error *error) {
    int32_t chosen = indexer->spec->anchors.stream;
    rc_error warning;
    if (!rc_timing_check_spans(timing, chosen < 0 ? NULL : &episode->streams[chosen], &warning,
                               error))
        return false;
    if (warning.status == RC_OK || indexer->warned_of_cut)
        return true;
    indexer->warned_of_cut = true;
    return rc_index_warn(indexer->index, error, "%s", warning.message);
}

/* Legal, for a stream of rare events, but far more often a wrong unit or clock. */
static bool warn_of_distant_streams(rc_indexer *indexer, const rc_episode *episode,
                                    rc_error *error) {
    for (int32_t i = 0; i < indexer->spec->stream_count; i++) {
        const rc_stream *stream = &episode->streams[i];
        double distance =
            fmax(rc_timeline_start(&stream->timeline) - rc_timeline_end(&episode->anchors),
                 rc_timeline_start(&episode->anchors) - rc_timeline_end(&stream->timeline) -
                     stream->held);
        if (distance <= stream->tolerance || indexer->warned_of_span[i])
            continue;
        indexer->warned_of_span[i] = true;
        if (!rc_index_warn(indexer->index, error,
                           "%s: %s lies %g s away from every anchor, so its samples are "
                           "padding; check its clock and unit",
                           episode->file->path, stream->view.array.path, distance))
            return false;
    }
    return true;
}

bool rc_place_anchors(rc_indexer *indexer, const rc_timing *timing, rc_episode *episode,
                      rc_error *error) {
    const rc_spec *spec = indexer->spec;
    episode->anchor_stream = spec->anchors.stream;
    if (spec->anchors.hz > 0) {
        if (!rc_timing_ticks(timing, spec->anchors.hz, &episode->anchors.clock, error))
            return false;
    } else {
        if (episode->anchor_stream < 0 && !timing->one_clock)
            return rc_spec_fail(spec, spec->anchors.line, error,
                                "the streams have different clocks, so say when samples are taken, "
                                "with anchors: {stream: %s} or anchors: {hz: F}",
                                timing->drafts[0].spec->name);
        if (episode->anchor_stream < 0)
            episode->anchor_stream = (int32_t)(shortest_stream(timing) - episode->streams);
        if (episode->streams[episode->anchor_stream].is_constant)
            return rc_spec_fail(spec, spec->anchors.line, error,
                                "a constant has no rows to take anchors from");
        episode->anchors = episode->streams[episode->anchor_stream].timeline;
    }
    int64_t left =
        (int64_t)episode->anchors.clock.count - spec->anchors.skip_first - spec->anchors.skip_last;
    episode->first_anchor = spec->anchors.skip_first;
    episode->samples = left > 0 ? (int32_t)left : 0;
    return check_spans(indexer, timing, episode, error) &&
           warn_of_distant_streams(indexer, episode, error);
}

int32_t rc_episode_frame(const rc_episode *episode, int32_t anchor) {
    return rc_timeline_row(&episode->anchors, anchor);
}

int32_t rc_episode_anchor(const rc_episode *episode, uint64_t frame) {
    int32_t count = episode->anchors.clock.count;
    if (!episode->anchors.file_rows)
        return frame < (uint64_t)count ? (int32_t)frame : -1;
    for (int32_t anchor = 0; anchor < count; anchor++)
        if ((uint64_t)episode->anchors.file_rows[anchor] == frame)
            return anchor;
    return -1;
}
