#include "daemon/survey/catalog/diagnosis.h"

#include "daemon/dataset/rules/rules.h"

#include <string.h>

enum { MOST_LISTED_RANGES = 8, SHARE_OF_MEDIAN = 5, FEWEST_ROWS = 3 };

typedef struct diagnosis {
    rc_builder *builder;
    rc_collection *collection;
    const rc_profile *stream;
    const char *name;
} diagnosis;

static void warn(const diagnosis *d, rc_warning_kind kind, const rc_finding *found,
                 const char *text) {
    rc_warning warning = {kind, d->name, text, .where.row = -1};
    if (found) {
        warning.episodes = d->stream && d->stream->outside ? 0 : found->episodes;
        warning.where = found->where;
    }
    rc_warnings_add(d->builder, &d->collection->warnings, warning);
}

typedef bool column_test(const diagnosis *d, int32_t column);

static const char *range_text(const diagnosis *d, int32_t first, int32_t end) {
    if (d->stream->kind != RC_STREAM_TABLE)
        return rc_range_text(d->builder, first, end);
    const char *from = d->stream->columns[first].field, *to = d->stream->columns[end - 1].field;
    return strcmp(from, to) == 0 ? from : rc_builder_format(d->builder, "%s to %s", from, to);
}

static const char *ranges_text(const diagnosis *d, rc_names ranges, int32_t columns) {
    return rc_builder_format(
        d->builder, "%s%s %s", d->stream->kind == RC_STREAM_TABLE ? "field" : "column",
        columns > 1 ? "s" : "", rc_builder_list(d->builder, ranges, MOST_LISTED_RANGES));
}

/* "columns 0, 3:7", "field x", "every column"; empty for none. */
static const char *columns_text(const diagnosis *d, column_test *test) {
    int32_t width = d->stream->column_count, count = 0;
    rc_names ranges = {0};
    for (int32_t first = 0, end; first < width; first = end + 1) {
        for (end = first; end < width && test(d, end);)
            end++;
        count += end - first;
        if (end > first)
            rc_builder_add(d->builder, &ranges, range_text(d, first, end));
    }
    return count == 0                           ? ""
           : count < width                      ? ranges_text(d, ranges, count)
           : width == 1                         ? "its one column"
           : d->stream->kind == RC_STREAM_TABLE ? "every field"
                                                : "every column";
}

static bool has_nan(const diagnosis *d, int32_t column) {
    return d->stream->columns[column].has_nan;
}

static bool has_infinity(const diagnosis *d, int32_t column) {
    return d->stream->columns[column].has_infinity;
}

static bool is_constant(const diagnosis *d, int32_t at) {
    const rc_column_profile *column = &d->stream->columns[at];
    return column->has_values && column->least == column->most && !column->is_clock;
}

static rc_position position_of(const diagnosis *d, const rc_trait *trait) {
    const rc_listed_episode *e = d->collection->episodes;
    while (e->name != trait->label)
        e = e->next_in_collection;
    const char *name = rc_builder_format(d->builder, "%s%s", d->stream->path, e->suffix);
    return (rc_position){e->file, rc_builder_join(d->builder, e->group, "/", name), trait->row};
}

/* All that are certain to be of one kind. */
static void warn_of_kind(const diagnosis *d, rc_kind wanted, rc_warning_kind kind,
                         const char *unit) {
    rc_traits traits = d->stream->traits;
    rc_names ranges = {0};
    rc_finding example = {.where.row = -1};
    int32_t count = 0;
    for (const rc_trait *t = traits.list; t && t < traits.list + traits.count; t++) {
        if (t->kind != wanted || t->certainty != RC_CERTAIN)
            continue;
        if (count == 0 && kind == RC_WARN_JUMP)
            example.where = position_of(d, t);
        rc_builder_add(d->builder, &ranges, range_text(d, t->start, t->stop));
        count += t->stop - t->start;
    }
    if (count)
        warn(d, kind, &example,
             rc_builder_join(d->builder, ranges_text(d, ranges, count), ", ", unit));
}

static void warn_of_traits(const diagnosis *d) {
    rc_traits traits = d->stream->traits;
    for (const rc_trait *t = traits.list; t && t < traits.list + traits.count; t++) {
        if (t->certainty != RC_DOUBTFUL)
            continue;
        const char *range = range_text(d, t->start, t->stop);
        warn(d, RC_WARN_DOUBTFUL_ROTATION, &(rc_finding){.where = position_of(d, t)},
             rc_builder_format(d->builder, "%s, like %s",
                               ranges_text(d, (rc_names){&range, 1}, t->stop - t->start),
                               rc_trait_likeness(t)));
    }
    warn_of_kind(d, RC_KIND_ANGLE, RC_WARN_JUMP, "in radians");
    warn_of_kind(d, RC_KIND_ANGLE_DEG, RC_WARN_JUMP, "in degrees");
    warn_of_kind(d, RC_KIND_QUAT, RC_WARN_QUATERNION, "");
}

static void warn_of_constants(const diagnosis *d) {
    const rc_profile *stream = d->stream;
    if (!stream->columns || stream->fixed)
        return;
    const char *text = columns_text(d, is_constant);
    if (*text && stream->column_count == 1 && !stream->columns->has_nan &&
        !stream->columns->has_infinity)
        text = rc_builder_format(d->builder, "always %g", stream->columns->least);
    if (*text && stream->rows > 1 && stream->row.dtype != RC_BOOL)
        warn(d, RC_WARN_CONSTANT, NULL, text);
}

static const char *rows_of(const diagnosis *d, const rc_finding *found) {
    return rc_builder_format(d->builder, "%s of %s", rc_builder_number(d->builder, found->times),
                             rc_builder_count(d->builder, d->stream->rows, "row"));
}

static const char *values_text(const diagnosis *d, const rc_finding *found, column_test *test) {
    return d->stream->column_count == 1
               ? rows_of(d, found)
               : rc_builder_format(d->builder, "%s, in %s", rows_of(d, found),
                                   columns_text(d, test));
}

static const char *max_gap_text(rc_builder *builder, const rc_profile *clock) {
    double hz = rc_clock_hz(clock);
    return hz > 0
               ? rc_builder_format(builder, ", where max_gap is %.2g s", rc_default_max_gap(1 / hz))
               : "";
}

/* NULL where it is no cause for a warning. */
static const char *finding_text(const diagnosis *d, rc_warning_kind kind, const rc_finding *found) {
    rc_builder *builder = d->builder;
    const rc_profile *stream = d->stream;
    const char *span = rc_clock_span_text(builder, stream, found->size);
    switch (kind) {
    case RC_WARN_MISSING:
        return rc_profile_is_inner(stream) ? NULL
                                           : rc_builder_format(builder, "not in %s", found->detail);
    case RC_WARN_LENGTH:
        return stream->fixed ? NULL : found->detail;
    case RC_WARN_COARSE_STAMPS:
        return rc_builder_format(builder, "%s resolves only %s at %.4g%s",
                                 rc_dtype_name(stream->row.dtype), span, stream->clock.largest,
                                 rc_epoch_unit(stream->clock.largest) ? ", an epoch time" : "");
    case RC_WARN_BACKWARD_STAMPS:
        return rc_builder_format(builder, "%s, by up to %s", rows_of(d, found), span);
    case RC_WARN_GAP:
        return rc_builder_format(
            builder, "%s of %s%s, at %s%s", rc_builder_count(builder, found->times, "gap"),
            found->times > 1 ? "up to " : "", span, rc_clock_rate_text(builder, stream),
            max_gap_text(builder, stream));
    case RC_WARN_NAN:
        return values_text(d, found, has_nan);
    case RC_WARN_INFINITY:
        return values_text(d, found, has_infinity);
    case RC_WARN_ALL_NAN:
        return "every row";
    case RC_WARN_TRAILING_NAN:
        return found->size == 1
                   ? "the last row"
                   : rc_builder_format(builder, "up to %s",
                                       rc_builder_count(builder, (int64_t)found->size, "row"));
    case RC_WARN_FROZEN:
        return stream->fixed ? NULL : "the first, middle and last are the same";
    default:
        return found->detail ? found->detail : rows_of(d, found);
    }
}

/* T+1 rows are usual, but not in some episodes only. */
static void warn_of_offsets(const diagnosis *d) {
    static const char *const words[] = {"one row less than", "as many rows as",
                                        "one row more than"};
    const rc_profile *stream = d->stream;
    int usual = 1;
    for (int i = 0; i < 3; i++)
        usual = stream->offsets[i].episodes > stream->offsets[usual].episodes ? i : usual;
    if (stream->fixed || stream->clocked == stream->episodes || stream->kind >= RC_STREAM_CLOCK)
        return;
    for (int i = 0; i < 3; i++)
        if (i != usual && stream->offsets[i].episodes)
            warn(d, RC_WARN_LENGTH, &stream->offsets[i],
                 rc_builder_format(d->builder, "%s %s, unlike in most episodes", words[i],
                                   d->collection->principal));
}

/* Longer than any list of episodes' ends, so it may have been meant to be divided too. */
static void warn_of_outside(const diagnosis *d) {
    const rc_collection *collection = d->collection;
    const rc_profile *stream = d->stream;
    if (stream->outside && stream->kind != RC_STREAM_OTHER && 2 * stream->rows > collection->rows &&
        stream->rows != collection->episode_count)
        warn(d, RC_WARN_LENGTH, &stream->present,
             rc_builder_format(d->builder, "%s where %s divides %s",
                               rc_builder_count(d->builder, stream->rows, "row"),
                               collection->layout.paths[0],
                               rc_builder_number(d->builder, collection->rows)));
}

static void warn_of_stream(diagnosis d) {
    const rc_profile *stream = d.stream;
    d.name = stream->clock.is_first_column
                 ? rc_builder_format(d.builder, "%s, column 0", stream->path)
                 : stream->path;
    for (rc_warning_kind kind = 0; kind < RC_WARNING_KINDS; kind++) {
        const rc_finding *found = &stream->findings[kind];
        const char *text = found->episodes ? finding_text(&d, kind, found) : NULL;
        if (text)
            warn(&d, kind, found, text);
    }
    warn_of_offsets(&d);
    warn_of_outside(&d);
    warn_of_traits(&d);
    warn_of_constants(&d);
}

static void warn_of_lengths(const diagnosis *d) {
    const rc_collection *collection = d->collection;
    int32_t limit = (collection->median + SHARE_OF_MEDIAN - 1) / SHARE_OF_MEDIAN;
    limit = limit > FEWEST_ROWS ? limit : FEWEST_ROWS;
    const rc_listed_episode *shortest = NULL;
    int64_t count = 0;
    for (const rc_listed_episode *e = collection->episodes; e; e = e->next_in_collection) {
        count += e->length < limit;
        shortest = !shortest && e->length == collection->shortest ? e : shortest;
    }
    if (count && shortest)
        warn(d, RC_WARN_SHORT, &(rc_finding){count, .where = {shortest->file, NULL, -1}},
             rc_builder_format(d->builder, "under %d rows, down to %d in %s", limit,
                               shortest->length, shortest->name));
}

static void warn_of_split(const diagnosis *d, const rc_finding *found, const char *fault) {
    if (found->times)
        warn(d, RC_WARN_SPLIT, found,
             rc_builder_format(d->builder, "%s %s, such as %s",
                               rc_builder_count(d->builder, found->times, "name"), fault,
                               found->detail));
}

void rc_collection_diagnose(rc_builder *builder, rc_collection *collection) {
    diagnosis d = {builder, collection, NULL, NULL};
    for (size_t i = 0; i < collection->stream_count; i++)
        warn_of_stream((diagnosis){builder, collection, &collection->streams[i], NULL});
    warn_of_lengths(&d);
    warn_of_split(&d, &collection->strange_split, "of no episode");
    warn_of_split(&d, &collection->shared_split, "also in mask/train");
    if (collection->doubted.times)
        warn(&d, RC_WARN_DOUBTFUL_LAYOUT, &collection->doubted, collection->doubted.detail);
    if (collection->dangling.times)
        warn(&d, RC_WARN_DANGLING, &collection->dangling,
             rc_builder_count(builder, collection->dangling.times, "link"));
    d.name = "@num_samples";
    if (collection->miscounted.times)
        warn(&d, RC_WARN_LENGTH, &collection->miscounted, collection->miscounted.detail);
}
