#include "daemon/dataset/streams/timing.h"

#include "daemon/base/text.h"
#include "daemon/dataset/rules/rules.h"

static const double default_tolerance = 1e-6, narrow_stamp_tolerance = 1e-4;

bool rc_same_time(const rc_time_spec *a, const rc_time_spec *b) {
    if (!a || !b || !rc_same_text(a->path, b->path) || !rc_same_text(a->nanos, b->nanos) ||
        a->per_second != b->per_second || a->column.count != b->column.count)
        return false;
    for (size_t i = 0; i < a->column.count; i++) {
        rc_column_range x = a->column.ranges[i], y = b->column.ranges[i];
        if (x.start != y.start || x.stop != y.stop || x.is_index != y.is_index ||
            x.to_end != y.to_end)
            return false;
    }
    return true;
}

static bool find_stamps(rc_timing *timing, rc_timed_stream *d, rc_error *error) {
    const rc_time_spec *time = d->spec->clock.time;
    for (const rc_timed_stream *other = timing->streams; other < d; other++)
        if (rc_same_time(time, other->spec->clock.time)) {
            d->stamps = other->stamps;
            return true;
        }
    rc_stamps *stamps = rc_arena_array(timing->scratch.arena, 1, sizeof *stamps);
    d->stamps = stamps;
    return stamps ? rc_stamps_read(&timing->scratch, timing->location, timing->spec, time, stamps,
                                   error)
                  : rc_fail_memory(error);
}

static bool find_clock(rc_timing *timing, rc_timed_stream *d, rc_error *error) {
    if (!d->spec->clock.time) {
        d->hz = d->spec->clock.hz > 0 ? d->spec->clock.hz : timing->stated_hz;
        return true;
    }
    if (!find_stamps(timing, d, error))
        return false;
    const rc_array *array = &d->stream->view.array, *clock = &d->stamps->source.array;
    if (clock->rows < d->rows || clock->rows > array->rows)
        return rc_fail(error, RC_ERROR_DATA,
                       "%s: %s has %d rows, but its clock %s has %d, so row %d has no partner",
                       array->file->path, array->path, array->rows, clock->path, clock->rows,
                       clock->rows < array->rows ? clock->rows : array->rows);
    return true;
}

/* The first thing in the spec that needs seconds, for the message; or NULL. */
static const char *need_for_seconds(const rc_timing *timing, int *line) {
    const rc_spec *spec = timing->spec;
    *line = spec->anchors.line;
    if (spec->anchors.hz > 0)
        return "anchors in Hz need";
    for (int32_t i = 0; i < spec->output_count; i++) {
        *line = spec->outputs[i].line;
        if (spec->outputs[i].hz > 0)
            return "steps in Hz need";
    }
    for (int32_t i = 0; i < timing->count; i++) {
        const rc_timed_stream *d = &timing->streams[i];
        *line = d->spec->line;
        if (d->stamps || d->hz > 0)
            return "aligning this stream with the others needs";
        if (d->spec->latency != 0 || d->spec->tolerance >= 0 ||
            (d->spec->max_gap > 0 && isfinite(d->spec->max_gap)))
            return "a latency, tolerance or max_gap in seconds needs";
    }
    return NULL;
}

static bool check_seconds(rc_timing *timing, rc_error *error) {
    timing->in_seconds = true;
    for (int32_t i = 0; i < timing->count && timing->in_seconds; i++) {
        if (timing->streams[i].stamps || timing->streams[i].hz > 0)
            continue;
        timing->in_seconds = false;
        int line;
        const char *need = need_for_seconds(timing, &line);
        if (need)
            return rc_spec_fail(timing->spec, line, error,
                                "%s a rate for '%s', and %s states none; give the rate at which "
                                "it was recorded with `hz`, or its timestamps with `time`",
                                need, timing->streams[i].spec->name, timing->lasting.file->path);
    }
    return true;
}

static bool check_lengths(const rc_timing *timing, rc_error *error) {
    for (int32_t i = 0; i < timing->count; i++) {
        for (int32_t j = 0; j < timing->count; j++) {
            const rc_timed_stream *a = &timing->streams[i], *b = &timing->streams[j];
            const rc_array *shorter = &timing->streams[j].stream->view.array;
            if (!a->stamps && !b->stamps && a->hz == b->hz && a->rows > shorter->rows + 1)
                return rc_fail(error, RC_ERROR_DATA,
                               "%s: %s has %d rows and %s has %d; streams that share a clock "
                               "without stamps may differ by one row at most",
                               shorter->file->path, timing->streams[i].stream->view.array.path,
                               a->rows, shorter->path, shorter->rows);
        }
    }
    return true;
}

/* The earliest stamp as recorded. Were latency part of it, a stream with only a rate would move
 * along with the late stream, and the latency would do nothing. */
static bool find_origin(const rc_timing *timing, rc_instant *origin, rc_error *error) {
    *origin = (rc_instant){0};
    for (int32_t i = 0; i < timing->count; i++) {
        const rc_timed_stream *d = &timing->streams[i];
        rc_instant earliest;
        if (!d->stamps)
            continue;
        if (!rc_stamps_check(d->stamps, d->rows, d->spec->sort, &earliest, error))
            return false;
        if (!origin->per_second || rc_instant_seconds(earliest) < rc_instant_seconds(*origin))
            *origin = earliest;
    }
    return true;
}

static bool same_clock(const rc_timed_stream *a, const rc_timed_stream *b) {
    return a->stamps == b->stamps && a->hz == b->hz && a->spec->latency == b->spec->latency;
}

static bool make_clock(rc_timing *timing, int32_t index, rc_instant origin, rc_error *error) {
    const rc_timed_stream *d = &timing->streams[index];
    rc_stream *stream = d->stream;
    stream->interp = rc_stream_interp(d->spec, &stream->view);
    bool narrow = d->stamps && rc_stamps_are_narrow(d->stamps);
    stream->precision = narrow ? narrow_stamp_tolerance : default_tolerance;
    stream->tolerance = d->spec->tolerance >= 0 ? d->spec->tolerance : stream->precision;
    if (!d->stamps) {
        stream->timeline.clock = (rc_clock){
            .start = 0 - d->spec->latency, .rate = d->hz > 0 ? d->hz : 1, .count = d->rows};
        return true;
    }
    for (int32_t i = 0; i < index; i++)
        if (same_clock(d, &timing->streams[i]) && d->rows == timing->streams[i].rows) {
            stream->timeline = timing->streams[i].stream->timeline;
            return true;
        }
    return rc_stamps_timeline(d->stamps, d->rows, origin, d->spec->latency, timing->lasting.arena,
                              &stream->timeline, error);
}

static double end_of(const rc_stream *stream) {
    return rc_timeline_end(&stream->timeline) + stream->held;
}

static void hold_latched(const rc_timing *timing) {
    const rc_timed_stream *end = timing->streams + timing->count;
    double last = -INFINITY;
    for (const rc_timed_stream *d = timing->streams; d < end; d++)
        last = fmax(last, rc_timeline_end(&d->stream->timeline));
    for (const rc_timed_stream *d = timing->streams; d < end; d++)
        d->stream->held = d->spec->latched ? last - rc_timeline_end(&d->stream->timeline) : 0;
}

bool rc_timing_settle(rc_timing *timing, rc_error *error) {
    for (int32_t i = 0; i < timing->count; i++)
        if (!find_clock(timing, &timing->streams[i], error))
            return false;
    if (!check_seconds(timing, error) || !check_lengths(timing, error) ||
        !find_origin(timing, &timing->origin, error))
        return false;
    timing->one_clock = true;
    for (int32_t i = 0; i < timing->count; i++) {
        if (!make_clock(timing, i, timing->origin, error) ||
            !rc_stream_find_gaps(timing->streams[i].spec, timing->streams[i].stream, error))
            return false;
        timing->one_clock &= same_clock(&timing->streams[0], &timing->streams[i]);
    }
    hold_latched(timing);
    return true;
}

bool rc_timing_ticks(const rc_timing *timing, double hz, rc_clock *ticks, rc_error *error) {
    const rc_stream *starts_last = timing->streams[0].stream, *ends_first = starts_last;
    for (int32_t i = 1; i < timing->count; i++) {
        const rc_stream *stream = timing->streams[i].stream;
        if (rc_timeline_start(&stream->timeline) > rc_timeline_start(&starts_last->timeline))
            starts_last = stream;
        if (end_of(stream) + stream->precision < end_of(ends_first) + ends_first->precision)
            ends_first = stream;
    }
    double start = rc_timeline_start(&starts_last->timeline);
    double end = end_of(ends_first) + ends_first->precision;
    if (end < start)
        return rc_fail(error, RC_ERROR_DATA,
                       "%s: %s ends %g s before %s starts, so no instant has both; check their "
                       "clocks and units",
                       timing->lasting.file->path, ends_first->view.array.path, start - end,
                       starts_last->view.array.path);
    if ((end - start) * hz >= INT32_MAX - 1)
        return rc_fail(error, RC_ERROR_DATA,
                       "%s: %s lasts %g s, too long for %g Hz; check its clock's unit",
                       timing->lasting.file->path, ends_first->view.array.path, end - start, hz);
    *ticks = (rc_clock){.start = start, .rate = hz, .count = INT32_MAX};
    ticks->count = rc_clock_row(ticks, end) + 1;
    return true;
}
