/* Opens an episode's streams and gives each its clock. */
#include "daemon/dataset/indexer.h"

#include <string.h>

static const double default_tolerance = 1e-6, narrow_stamp_tolerance = 1e-4;

/* What is known of a stream until its clock is made. */
typedef struct draft {
    const rc_stream_spec *spec;
    int32_t rows;            /* without trailing NaN */
    const rc_stamps *stamps; /* shared by streams that name the same clock; or NULL */
    double hz;               /* without stamps; 0 where rows are only counted */
} draft;

typedef struct opening {
    rc_indexer *indexer;
    rc_tree lasting, scratch;
    rc_episode *episode;
    draft *drafts;
    int32_t count;
} opening;

bool rc_row_is_image(const rc_row_type *row) {
    return row->dtype == RC_UINT8 && row->rank == 3 &&
           (row->shape[2] == 1 || row->shape[2] == 3 || row->shape[2] == 4);
}

static bool same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same_time(const rc_time_spec *a, const rc_time_spec *b) {
    if (!a || !b || !same_text(a->path, b->path) || !same_text(a->nanos, b->nanos) ||
        a->per_second != b->per_second || a->column.count != b->column.count)
        return false;
    /* A clock has one column, so its start says which. */
    return a->column.count == 0 || a->column.ranges[0].start == b->column.ranges[0].start;
}

static bool find_stamps(opening *o, int32_t index, rc_error *error) {
    draft *stream = &o->drafts[index];
    const rc_time_spec *time = stream->spec->clock.time;
    for (int32_t i = 0; i < index; i++)
        if (same_time(time, o->drafts[i].spec->clock.time)) {
            stream->stamps = o->drafts[i].stamps;
            return true;
        }
    rc_stamps *stamps = rc_arena_array(o->scratch.arena, 1, sizeof *stamps);
    stream->stamps = stamps;
    if (!stamps)
        return rc_fail_memory(error);
    if (!rc_stamps_read(&o->scratch, o->episode->group, o->indexer->spec, time, stamps, error))
        return false;
    /* As seconds since 1970, this is beyond the year 5000. */
    if (time->per_second || time->nanos || !(stamps->ticks[0] > 1e11L) ||
        o->indexer->warned_of_unit[index])
        return true;
    o->indexer->warned_of_unit[index] = true;
    return rc_index_warn(o->indexer->index, error,
                         "%s: %s starts at %.4Lg and is read as seconds; if it is not, give its "
                         "unit",
                         o->episode->file->path, stamps->source.path, stamps->ticks[0]);
}

static bool open_stream(opening *o, int32_t index, const rc_stream_spec *spec, double stated_hz,
                        rc_error *error) {
    rc_stream *stream = &o->episode->streams[index];
    draft *d = &o->drafts[index];
    const rc_array *array = &stream->view.array;
    d->spec = spec;
    if (!rc_view_open(&o->lasting, o->episode->group, spec->path, spec->columns, &stream->view,
                      error) ||
        !rc_view_count_rows(o->lasting.store, &stream->view, &d->rows, error))
        return false;
    if (d->rows == 0)
        return rc_fail(error, RC_ERROR_DATA, "%s: %s: every row is NaN", array->file->path,
                       array->path);

    stream->interp = spec->interp >= 0                           ? (rc_interp)spec->interp
                     : rc_dtype_is_float(stream->view.row.dtype) ? RC_INTERP_LINEAR
                     : rc_row_is_image(&stream->view.row)        ? RC_INTERP_NEAREST
                                                                 : RC_INTERP_PREVIOUS;
    if (!spec->clock.time) {
        d->hz = spec->clock.hz > 0 ? spec->clock.hz : stated_hz;
        return true;
    }
    if (!find_stamps(o, index, error))
        return false;
    int32_t stamps = d->stamps->source.rows;
    if (stamps < d->rows || stamps > array->rows)
        return rc_fail(error, RC_ERROR_DATA,
                       "%s: %s has %d rows, but its clock %s has %d, so row %d has no partner",
                       array->file->path, array->path, array->rows, d->stamps->source.path, stamps,
                       stamps < array->rows ? stamps : array->rows);
    return true;
}

/* The first thing in the spec that needs seconds, for the message; or NULL. */
static const char *need_for_seconds(const opening *o, int *line) {
    const rc_spec *spec = o->indexer->spec;
    *line = spec->anchors.line;
    if (spec->anchors.hz > 0)
        return "anchors in Hz need";
    for (int32_t i = 0; i < spec->output_count; i++) {
        *line = spec->outputs[i].line;
        if (spec->outputs[i].hz > 0)
            return "steps in Hz need";
    }
    for (int32_t i = 0; i < o->count; i++) {
        const draft *d = &o->drafts[i];
        *line = d->spec->line;
        if (d->stamps || d->hz > 0)
            return "aligning this stream with the others needs";
        if (d->spec->latency != 0 || d->spec->tolerance >= 0 || d->spec->max_gap < 1e300)
            return "a latency, tolerance or max_gap in seconds needs";
    }
    return NULL;
}

static bool check_seconds(opening *o, rc_error *error) {
    o->episode->in_seconds = true;
    for (int32_t i = 0; i < o->count && o->episode->in_seconds; i++) {
        if (o->drafts[i].stamps || o->drafts[i].hz > 0)
            continue;
        o->episode->in_seconds = false;
        int line;
        const char *need = need_for_seconds(o, &line);
        if (need)
            return rc_spec_fail(o->indexer->spec, line, error,
                                "%s a rate for '%s', and %s states none; give the rate at which "
                                "it was recorded with `hz`, or its timestamps with `time`",
                                need, o->drafts[i].spec->name, o->episode->file->path);
    }
    return true;
}

static bool check_lengths(const opening *o, rc_error *error) {
    for (int32_t i = 0; i < o->count; i++) {
        for (int32_t j = 0; j < o->count; j++) {
            const draft *a = &o->drafts[i], *b = &o->drafts[j];
            const rc_array *shorter = &o->episode->streams[j].view.array;
            if (!a->stamps && !b->stamps && a->hz == b->hz && a->rows > shorter->rows + 1)
                return rc_fail(error, RC_ERROR_DATA,
                               "%s: %s has %d rows and %s has %d; streams that share a clock "
                               "without stamps may differ by one row at most",
                               shorter->file->path, o->episode->streams[i].view.array.path, a->rows,
                               shorter->path, shorter->rows);
        }
    }
    return true;
}

/* The earliest stamp as recorded. Were latency part of it, a stream with only a rate would move
 * along with the late stream, and the latency would do nothing. */
static bool find_origin(const opening *o, rc_instant *origin, rc_error *error) {
    *origin = (rc_instant){0};
    for (int32_t i = 0; i < o->count; i++) {
        const draft *d = &o->drafts[i];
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

static bool same_clock(const draft *a, const draft *b) {
    return a->stamps == b->stamps && a->hz == b->hz && a->spec->latency == b->spec->latency;
}

static bool make_clock(opening *o, int32_t index, rc_instant origin, rc_error *error) {
    const draft *d = &o->drafts[index];
    rc_stream *stream = &o->episode->streams[index];
    bool narrow =
        d->stamps && rc_dtype_is_float(d->stamps->precision) && d->stamps->precision != RC_FLOAT64;
    stream->precision = narrow ? narrow_stamp_tolerance : default_tolerance;
    stream->tolerance = d->spec->tolerance >= 0 ? d->spec->tolerance : stream->precision;
    /* Rounding must not turn a spacing of exactly max_gap into a gap. */
    stream->max_gap = d->spec->max_gap + stream->precision;
    if (!d->stamps) {
        stream->timeline.clock = (rc_clock){
            .start = 0 - d->spec->latency, .rate = d->hz > 0 ? d->hz : 1, .count = d->rows};
        return true;
    }
    for (int32_t i = 0; i < index; i++)
        if (same_clock(d, &o->drafts[i]) && d->rows == o->drafts[i].rows) {
            stream->timeline = o->episode->streams[i].timeline;
            return true;
        }
    return rc_stamps_timeline(d->stamps, d->rows, origin, d->spec->latency, o->lasting.arena,
                              &stream->timeline, error);
}

static bool open_streams(opening *o, const rc_found *found, rc_error *error) {
    rc_stated stated = found->stated;
    if (!rc_stated_read(&o->lasting, found->group, &stated, error))
        return false;
    o->episode->task = stated.task;
    const rc_stream_spec *specs = o->indexer->spec->items[found->item].streams;
    for (int32_t i = 0; i < o->count; i++)
        if (!open_stream(o, i, &specs[i], stated.hz, error))
            return false;
    rc_instant origin;
    if (!check_seconds(o, error) || !check_lengths(o, error) || !find_origin(o, &origin, error))
        return false;
    bool one_clock = true;
    for (int32_t i = 0; i < o->count; i++) {
        if (!make_clock(o, i, origin, error))
            return false;
        one_clock &= same_clock(&o->drafts[0], &o->drafts[i]);
    }
    return rc_place_anchors(o->indexer, one_clock, o->episode, error);
}

bool rc_open_episode(rc_indexer *indexer, const rc_found *found, rc_episode *episode,
                     rc_error *error) {
    rc_arena scratch = {0};
    size_t count = (size_t)indexer->spec->stream_count;
    *episode = (rc_episode){
        .item = found->item,
        .file = found->file,
        .group = found->group,
        .name = found->name,
        .streams = rc_arena_array(&indexer->index->arena, count, sizeof(rc_stream)),
    };
    opening o = {
        .indexer = indexer,
        .lasting = {indexer->store, found->file, &indexer->index->arena},
        .scratch = {indexer->store, found->file, &scratch},
        .episode = episode,
        .drafts = rc_arena_array(&scratch, count, sizeof(draft)),
        .count = (int32_t)count,
    };
    bool ok = episode->streams && o.drafts ? open_streams(&o, found, error) : rc_fail_memory(error);
    rc_arena_free(&scratch);
    return ok;
}
