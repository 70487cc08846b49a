#include "daemon/dataset/index/episode.h"

#include <math.h>

static bool make_constant(rc_arena *arena, const rc_timed_stream *timed, rc_error *error) {
    int32_t *row = rc_arena_array(arena, 1, sizeof *row);
    if (!row)
        return rc_fail_memory(error);
    *row = timed->spec->source.constant == RC_CONSTANT_LAST ? timed->rows - 1 : 0;
    rc_stream *stream = timed->stream;
    stream->timeline = (rc_timeline){{.rate = 1, .count = 1}, row};
    stream->interp = RC_INTERP_PREVIOUS;
    stream->tolerance = stream->max_gap = INFINITY;
    return true;
}

static bool open_stream(rc_timing *timing, const rc_stream_spec *spec, rc_stream *stream,
                        rc_error *error) {
    rc_timed_stream timed = {.spec = spec, .stream = stream};
    rc_view *view = &stream->view;
    if (!rc_view_open(&timing->lasting, timing->location, &spec->source, view, error) ||
        !rc_view_as_declared(spec, view, error) ||
        !rc_view_count_rows(timing->lasting.store, view, &timed.rows, error))
        return false;
    if (timed.rows == 0)
        return rc_array_fail(&view->array, error, "every row%s%s is NaN",
                             timing->location->divider ? " of " : "",
                             timing->location->divider ? timing->location->name : "");
    view->array.busy = true;
    stream->image = rc_view_image_kind(spec, view);
    stream->is_constant = view->array.whole || spec->source.constant != RC_CONSTANT_DEFAULT;
    if (stream->is_constant)
        return make_constant(timing->lasting.arena, &timed, error);
    if (view->array.time && !spec->clock.time && spec->clock.hz == 0) {
        rc_stream_spec *stamped = rc_arena_array(timing->scratch.arena, 1, sizeof *stamped);
        if (!(timed.spec = stamped))
            return rc_fail_memory(error);
        *stamped = *spec;
        stamped->clock.time = view->array.time;
    }
    timing->streams[timing->count++] = timed;
    return true;
}

static bool warn_of_units(rc_indexer *indexer, const rc_timing *timing, const rc_episode *episode,
                          rc_error *error) {
    for (const rc_timed_stream *d = timing->streams; d < timing->streams + timing->count; d++) {
        const rc_time_spec *time = d->spec->clock.time;
        bool *warned = &indexer->warned_of_unit[d->stream - episode->streams];
        if (!time || !rc_stamps_are_too_late(d->stamps) || *warned)
            continue;
        for (const rc_timed_stream *other = d; other < timing->streams + timing->count; other++)
            indexer->warned_of_unit[other->stream - episode->streams] |= other->stamps == d->stamps;
        if (!rc_warn(
                indexer->diagnostics, error,
                time->per_second || time->nanos
                    ? "%s: %s starts at %.4Lg s, over 3,000 years after 1970; check its unit"
                    : "%s: %s starts at %.4Lg and is read as seconds; if it is not, give its unit",
                episode->file->path, d->stamps->source.array.path,
                d->stamps->ticks[0] / (long double)d->stamps->per_second))
            return false;
    }
    return true;
}

/* Each is legal, but more often a spec for other files, or rows that were set aside and never used.
 */
static bool warn_of_statements(rc_indexer *indexer, const rc_found *found, const rc_timing *timing,
                               rc_metadata stated, rc_error *error) {
    const rc_timed_stream *d = timing->streams;
    double hz = indexer->spec->items[found->item].clock.hz;
    if (!indexer->warned_of_rate && rc_rates_differ(hz, stated.hz)) {
        indexer->warned_of_rate = true;
        if (!rc_warn(indexer->diagnostics, error,
                     "%s states %g Hz, but is read at the spec's %g Hz", found->file->path,
                     stated.hz, hz))
            return false;
    }
    if (indexer->warned_of_length || !timing->one_clock || stated.samples <= 0 ||
        stated.samples >= d->rows - 1)
        return true;
    indexer->warned_of_length = true;
    return rc_warn(
        indexer->diagnostics, error,
        "%s: %s has %d rows, and all are served, though its episode's num_samples is %.0f",
        found->file->path, d->stream->view.array.path, d->rows, stated.samples);
}

/* A latched stream lasts as long as the longest. */
static const rc_stream *shortest_stream(const rc_timing *timing) {
    const rc_stream *shortest = NULL;
    for (const rc_timed_stream *d = timing->streams; d < timing->streams + timing->count; d++)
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
    return rc_warn(indexer->diagnostics, error, "%s", warning.message);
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
        if (!rc_warn(indexer->diagnostics, error,
                     "%s: %s lies %g s away from every anchor, so its samples are "
                     "padding; check its clock and unit",
                     episode->file->path, stream->view.array.path, distance))
            return false;
    }
    return true;
}

static bool place_anchors(rc_indexer *indexer, const rc_timing *timing, rc_episode *episode,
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
                                timing->streams[0].spec->name);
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

static bool open_streams(rc_indexer *indexer, const rc_found *found, rc_timing *timing,
                         rc_episode *episode, rc_error *error) {
    rc_metadata stated;
    if (!rc_input_describe(&timing->lasting, &found->location, &stated, error))
        return false;
    episode->task = stated.task;
    episode->has_delta_actions = stated.has_delta_actions;
    timing->stated_hz = stated.hz;
    const rc_stream_spec *specs = indexer->spec->items[found->item].streams;
    for (int32_t i = 0; i < indexer->spec->stream_count; i++)
        if (!open_stream(timing, &specs[i], &episode->streams[i], error))
            return false;
    if (timing->count == 0)
        return rc_spec_fail(indexer->spec, specs[0].line, error,
                            "every stream in use is a constant, so say when samples are taken, "
                            "with anchors: {stream: NAME}");
    if (!rc_timing_settle(timing, error))
        return false;
    for (int32_t i = 0; stated.is_resampled && i < timing->count; i++)
        if (!rc_stream_read_marks(&timing->lasting, timing->location, timing->streams[i].stream,
                                  error))
            return false;
    episode->in_seconds = timing->in_seconds;
    return warn_of_units(indexer, timing, episode, error) &&
           warn_of_statements(indexer, found, timing, stated, error) &&
           place_anchors(indexer, timing, episode, error);
}

static bool open_episode(rc_indexer *indexer, const rc_found *found, rc_episode *episode,
                         rc_error *error) {
    rc_arena scratch = {0};
    size_t count = (size_t)indexer->spec->stream_count;
    *episode = (rc_episode){
        .item = found->item,
        .file = found->file,
        .location = found->location,
        .name = found->name,
        .streams = rc_arena_array(&indexer->index->arena, count, sizeof(rc_stream)),
    };
    rc_timing timing = {
        .spec = indexer->spec,
        .location = &found->location,
        .lasting = {indexer->store, found->file, &indexer->index->arena},
        .scratch = {indexer->store, found->file, &scratch},
        .streams = rc_arena_array(&scratch, count, sizeof(rc_timed_stream)),
    };
    bool ok = episode->streams && timing.streams
                  ? open_streams(indexer, found, &timing, episode, error)
                  : rc_fail_memory(error);
    rc_arena_free(&scratch);
    return ok;
}

bool rc_open_episodes(rc_indexer *indexer, rc_found_list found, rc_error *error) {
    rc_index *index = indexer->index;
    for (size_t i = 0; i < found.count; i++) {
        rc_episode episode;
        bool ok = open_episode(indexer, &found.episodes[i], &episode, error);
        if (rc_access_log_check(&indexer->accesses, ok, error)) {
            index->episodes = rc_arena_grow(&index->arena, index->episodes,
                                            (size_t)index->episode_count, sizeof episode);
            if (!index->episodes)
                return rc_fail_memory(error);
            index->episodes[index->episode_count++] = episode;
        } else if (!rc_indexer_passes_over(indexer, found.episodes[i].file,
                                           &found.episodes[i].location, error) &&
                   !rc_indexer_skip(indexer, &found.episodes[i], error)) {
            return false;
        }
        if (!rc_indexer_advance(indexer, error))
            return false;
    }
    return true;
}
