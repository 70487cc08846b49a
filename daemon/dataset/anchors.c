/* The instants of an episode at which samples are taken. */
#include "daemon/dataset/indexer.h"

#include "kernels/pick.h"

static double first_time(const rc_timeline *timeline) {
    return rc_clock_time(&timeline->clock, 0);
}

static double last_time(const rc_timeline *timeline) {
    return rc_clock_time(&timeline->clock, timeline->clock.count - 1);
}

static bool place_ticks(const rc_spec *spec, rc_episode *episode, rc_error *error) {
    const rc_stream *starts_last = episode->streams, *ends_first = episode->streams;
    for (int32_t i = 1; i < spec->stream_count; i++) {
        const rc_stream *stream = &episode->streams[i];
        if (first_time(&stream->timeline) > first_time(&starts_last->timeline))
            starts_last = stream;
        if (last_time(&stream->timeline) + stream->precision <
            last_time(&ends_first->timeline) + ends_first->precision)
            ends_first = stream;
    }
    double start = first_time(&starts_last->timeline);
    double end = last_time(&ends_first->timeline) + ends_first->precision;
    if (end < start)
        return rc_fail(error, RC_ERROR_DATA,
                       "%s: %s ends %g s before %s starts, so no instant has both; check their "
                       "clocks and units",
                       episode->file->path, ends_first->view.array.path, start - end,
                       starts_last->view.array.path);
    if ((end - start) * spec->anchors.hz >= INT32_MAX - 1)
        return rc_fail(error, RC_ERROR_DATA,
                       "%s: %s lasts %g s, too long for anchors at %g Hz; check its clock's unit",
                       episode->file->path, ends_first->view.array.path, end - start,
                       spec->anchors.hz);
    rc_clock ticks = {.start = start, .rate = spec->anchors.hz, .count = INT32_MAX};
    ticks.count = rc_clock_row(&ticks, end) + 1;
    episode->anchors = (rc_timeline){ticks, NULL};
    return true;
}

static int32_t shortest_stream(const rc_spec *spec, const rc_episode *episode) {
    int32_t shortest = 0;
    for (int32_t i = 1; i < spec->stream_count; i++)
        if (episode->streams[i].timeline.clock.count <
            episode->streams[shortest].timeline.clock.count)
            shortest = i;
    return shortest;
}

/* Legal, for a stream of rare events, but far more often a wrong unit or clock. */
static bool warn_of_distant_streams(rc_indexer *indexer, const rc_episode *episode,
                                    rc_error *error) {
    for (int32_t i = 0; i < indexer->spec->stream_count; i++) {
        const rc_stream *stream = &episode->streams[i];
        double distance = fmax(first_time(&stream->timeline) - last_time(&episode->anchors),
                               first_time(&episode->anchors) - last_time(&stream->timeline));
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

bool rc_place_anchors(rc_indexer *indexer, bool one_clock, rc_episode *episode, rc_error *error) {
    const rc_spec *spec = indexer->spec;
    episode->anchor_stream = spec->anchors.stream;
    if (spec->anchors.hz > 0) {
        if (!place_ticks(spec, episode, error))
            return false;
    } else {
        if (episode->anchor_stream < 0 && !one_clock)
            return rc_spec_fail(spec, spec->anchors.line, error,
                                "the streams have different clocks, so say when samples are taken, "
                                "with anchors: {stream: %s} or anchors: {hz: F}",
                                spec->items[episode->item].streams[0].name);
        if (episode->anchor_stream < 0)
            episode->anchor_stream = shortest_stream(spec, episode);
        episode->anchors = episode->streams[episode->anchor_stream].timeline;
    }
    int64_t left =
        (int64_t)episode->anchors.clock.count - spec->anchors.skip_first - spec->anchors.skip_last;
    episode->first_anchor = spec->anchors.skip_first;
    episode->samples = left > 0 ? (int32_t)left : 0;
    return warn_of_distant_streams(indexer, episode, error);
}

int32_t rc_episode_frame(const rc_episode *episode, int32_t anchor) {
    return episode->anchors.file_rows ? episode->anchors.file_rows[anchor] : anchor;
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
