/* Puts what has been seen into words. */
#include "daemon/survey/catalog/collector.h"

#include "daemon/dataset/rules/rules.h"
#include "daemon/survey/catalog/hints.h"

#include <string.h>

enum { MOST_LISTED_RANGES = 8, SHARE_OF_MEDIAN = 5, FEWEST_ROWS = 3 };

typedef struct judge {
    rc_builder *builder;
    rc_collection *collection;
    const rc_profile *stream;
    const char *name;
} judge;

static void warn(const judge *j, rc_symptom symptom, const rc_sighting *seen, const char *text) {
    rc_warning warning = {symptom, j->name, text, .spot.row = -1};
    if (seen) {
        warning.episodes = j->stream && j->stream->outside ? 0 : seen->episodes;
        warning.spot = seen->spot;
    }
    rc_warnings_add(j->builder, &j->collection->warnings, warning);
}

typedef bool column_test(const judge *j, int32_t column);

static const char *range_text(const judge *j, int32_t first, int32_t end) {
    if (j->stream->kind != RC_STREAM_TABLE)
        return rc_range_text(j->builder, first, end);
    const char *from = j->stream->columns[first].field, *to = j->stream->columns[end - 1].field;
    return strcmp(from, to) == 0 ? from : rc_builder_format(j->builder, "%s to %s", from, to);
}

static const char *ranges_text(const judge *j, rc_names ranges, int32_t columns) {
    return rc_builder_format(
        j->builder, "%s%s %s", j->stream->kind == RC_STREAM_TABLE ? "field" : "column",
        columns > 1 ? "s" : "", rc_builder_list(j->builder, ranges, MOST_LISTED_RANGES));
}

/* "columns 0, 3:7", "field x", "every column"; empty for none. */
static const char *columns_text(const judge *j, column_test *test) {
    int32_t width = j->stream->column_count, count = 0;
    rc_names ranges = {0};
    for (int32_t first = 0, end; first < width; first = end + 1) {
        for (end = first; end < width && test(j, end);)
            end++;
        count += end - first;
        if (end > first)
            rc_builder_add(j->builder, &ranges, range_text(j, first, end));
    }
    return count == 0                           ? ""
           : count < width                      ? ranges_text(j, ranges, count)
           : width == 1                         ? "its one column"
           : j->stream->kind == RC_STREAM_TABLE ? "every field"
                                                : "every column";
}

static bool has_nan(const judge *j, int32_t column) {
    return j->stream->columns[column].has_nan;
}

static bool has_infinity(const judge *j, int32_t column) {
    return j->stream->columns[column].has_infinity;
}

static bool is_constant(const judge *j, int32_t at) {
    const rc_column_profile *column = &j->stream->columns[at];
    return column->has_values && column->least == column->most && !column->is_clock;
}

static rc_spot spot_of(const judge *j, const rc_trait *trait) {
    const rc_listed_episode *e = j->collection->episodes;
    while (e->name != trait->place)
        e = e->next_in_collection;
    const char *name = rc_builder_format(j->builder, "%s%s", j->stream->path, e->suffix);
    return (rc_spot){e->file, rc_builder_join(j->builder, e->group, "/", name), trait->row};
}

/* All that are certain to be of one kind. */
static void judge_kind(const judge *j, rc_kind kind, rc_symptom symptom, const char *unit) {
    rc_traits traits = j->stream->traits;
    rc_names ranges = {0};
    rc_sighting example = {.spot.row = -1};
    int32_t count = 0;
    for (const rc_trait *t = traits.list; t && t < traits.list + traits.count; t++) {
        if (t->kind != kind || t->certainty != RC_CERTAIN)
            continue;
        if (count == 0 && symptom == RC_SYMPTOM_JUMP)
            example.spot = spot_of(j, t);
        rc_builder_add(j->builder, &ranges, range_text(j, t->start, t->stop));
        count += t->stop - t->start;
    }
    if (count)
        warn(j, symptom, &example,
             rc_builder_join(j->builder, ranges_text(j, ranges, count), ", ", unit));
}

static void judge_traits(const judge *j) {
    rc_traits traits = j->stream->traits;
    for (const rc_trait *t = traits.list; t && t < traits.list + traits.count; t++) {
        if (t->certainty != RC_DOUBTFUL)
            continue;
        const char *range = range_text(j, t->start, t->stop);
        warn(j, RC_SYMPTOM_DOUBTFUL_ROTATION, &(rc_sighting){.spot = spot_of(j, t)},
             rc_builder_format(j->builder, "%s, like %s",
                               ranges_text(j, (rc_names){&range, 1}, t->stop - t->start),
                               rc_trait_likeness(t)));
    }
    judge_kind(j, RC_KIND_ANGLE, RC_SYMPTOM_JUMP, "in radians");
    judge_kind(j, RC_KIND_ANGLE_DEG, RC_SYMPTOM_JUMP, "in degrees");
    judge_kind(j, RC_KIND_QUAT, RC_SYMPTOM_QUATERNION, "");
}

static void judge_constants(const judge *j) {
    const rc_profile *stream = j->stream;
    if (!stream->columns || stream->fixed)
        return;
    const char *text = columns_text(j, is_constant);
    if (*text && stream->column_count == 1 && !stream->columns->has_nan &&
        !stream->columns->has_infinity)
        text = rc_builder_format(j->builder, "always %g", stream->columns->least);
    if (*text && stream->rows > 1 && stream->row.dtype != RC_BOOL)
        warn(j, RC_SYMPTOM_CONSTANT, NULL, text);
}

static const char *rows_of(const judge *j, const rc_sighting *seen) {
    return rc_builder_format(j->builder, "%s of %s", rc_builder_number(j->builder, seen->times),
                             rc_builder_count(j->builder, j->stream->rows, "row"));
}

static const char *values_text(const judge *j, const rc_sighting *seen, column_test *test) {
    return j->stream->column_count == 1
               ? rows_of(j, seen)
               : rc_builder_format(j->builder, "%s, in %s", rows_of(j, seen),
                                   columns_text(j, test));
}

static const char *max_gap_text(rc_builder *builder, const rc_profile *clock) {
    double hz = rc_clock_hz(clock);
    return hz > 0
               ? rc_builder_format(builder, ", where max_gap is %.2g s", rc_default_max_gap(1 / hz))
               : "";
}

/* NULL where it is no cause for a warning. */
static const char *sighting_text(const judge *j, rc_symptom symptom, const rc_sighting *seen) {
    rc_builder *builder = j->builder;
    const rc_profile *stream = j->stream;
    const char *span = rc_clock_span_text(builder, stream, seen->size);
    switch (symptom) {
    case RC_SYMPTOM_MISSING:
        return rc_profile_is_inner(stream) ? NULL
                                           : rc_builder_format(builder, "not in %s", seen->detail);
    case RC_SYMPTOM_LENGTH:
        return stream->fixed ? NULL : seen->detail;
    case RC_SYMPTOM_COARSE_STAMPS:
        return rc_builder_format(builder, "%s resolves only %s at %.4g%s",
                                 rc_dtype_name(stream->row.dtype), span, stream->clock.largest,
                                 rc_epoch_unit(stream->clock.largest) ? ", an epoch time" : "");
    case RC_SYMPTOM_BACKWARD_STAMPS:
        return rc_builder_format(builder, "%s, by up to %s", rows_of(j, seen), span);
    case RC_SYMPTOM_GAP:
        return rc_builder_format(
            builder, "%s of %s%s, at %s%s", rc_builder_count(builder, seen->times, "gap"),
            seen->times > 1 ? "up to " : "", span, rc_clock_rate_text(builder, stream),
            max_gap_text(builder, stream));
    case RC_SYMPTOM_NAN:
        return values_text(j, seen, has_nan);
    case RC_SYMPTOM_INFINITY:
        return values_text(j, seen, has_infinity);
    case RC_SYMPTOM_ALL_NAN:
        return "every row";
    case RC_SYMPTOM_TRAILING_NAN:
        return seen->size == 1
                   ? "the last row"
                   : rc_builder_format(builder, "up to %s",
                                       rc_builder_count(builder, (int64_t)seen->size, "row"));
    case RC_SYMPTOM_FROZEN:
        return stream->fixed ? NULL : "the first, middle and last are the same";
    default:
        return seen->detail ? seen->detail : rows_of(j, seen);
    }
}

/* T+1 rows are usual, but not in some episodes only. */
static void judge_offsets(const judge *j) {
    static const char *const words[] = {"one row less than", "as many rows as",
                                        "one row more than"};
    const rc_profile *stream = j->stream;
    int usual = 1;
    for (int i = 0; i < 3; i++)
        usual = stream->offsets[i].episodes > stream->offsets[usual].episodes ? i : usual;
    if (stream->fixed || stream->clocked == stream->episodes || stream->kind >= RC_STREAM_CLOCK)
        return;
    for (int i = 0; i < 3; i++)
        if (i != usual && stream->offsets[i].episodes)
            warn(j, RC_SYMPTOM_LENGTH, &stream->offsets[i],
                 rc_builder_format(j->builder, "%s %s, unlike in most episodes", words[i],
                                   j->collection->principal));
}

/* Longer than any list of episodes' ends, so it may have been meant to be divided too. */
static void judge_outside(const judge *j) {
    const rc_collection *collection = j->collection;
    const rc_profile *stream = j->stream;
    if (stream->outside && stream->kind != RC_STREAM_OTHER && 2 * stream->rows > collection->rows &&
        stream->rows != collection->episode_count)
        warn(j, RC_SYMPTOM_LENGTH, &stream->present,
             rc_builder_format(j->builder, "%s where %s divides %s",
                               rc_builder_count(j->builder, stream->rows, "row"),
                               collection->layout.paths[0],
                               rc_builder_number(j->builder, collection->rows)));
}

static void judge_stream(judge j) {
    const rc_profile *stream = j.stream;
    j.name = stream->clock.is_first_column
                 ? rc_builder_format(j.builder, "%s, column 0", stream->path)
                 : stream->path;
    for (rc_symptom symptom = 0; symptom < RC_SYMPTOM_COUNT; symptom++) {
        const rc_sighting *seen = &stream->sightings[symptom];
        const char *text = seen->episodes ? sighting_text(&j, symptom, seen) : NULL;
        if (text)
            warn(&j, symptom, seen, text);
    }
    judge_offsets(&j);
    judge_outside(&j);
    judge_traits(&j);
    judge_constants(&j);
}

static void judge_lengths(const judge *j) {
    const rc_collection *collection = j->collection;
    int32_t limit = (collection->median + SHARE_OF_MEDIAN - 1) / SHARE_OF_MEDIAN;
    limit = limit > FEWEST_ROWS ? limit : FEWEST_ROWS;
    const rc_listed_episode *shortest = NULL;
    int64_t count = 0;
    for (const rc_listed_episode *e = collection->episodes; e; e = e->next_in_collection) {
        count += e->length < limit;
        shortest = !shortest && e->length == collection->shortest ? e : shortest;
    }
    if (count && shortest)
        warn(j, RC_SYMPTOM_SHORT, &(rc_sighting){count, .spot = {shortest->file, NULL, -1}},
             rc_builder_format(j->builder, "under %d rows, down to %d in %s", limit,
                               shortest->length, shortest->name));
}

static void judge_split(const judge *j, rc_sighting seen, const char *fault) {
    seen.episodes = 0;
    if (seen.times)
        warn(j, RC_SYMPTOM_SPLIT, &seen,
             rc_builder_format(j->builder, "%s %s, such as %s",
                               rc_builder_count(j->builder, seen.times, "name"), fault,
                               seen.detail));
}

void rc_collector_judge(rc_builder *builder, rc_collector *collector) {
    rc_collection *collection = &collector->collection;
    judge j = {builder, collection, NULL, NULL};
    for (size_t i = 0; i < collection->stream_count; i++)
        judge_stream((judge){builder, collection, &collection->streams[i], NULL});
    judge_lengths(&j);
    judge_split(&j, collector->strange_split, "of no episode");
    judge_split(&j, collector->shared_split, "also in mask/train");
    /* These two were counted by the file. */
    collector->doubted.episodes = collector->dangling.episodes = 0;
    if (collector->doubted.times)
        warn(&j, RC_SYMPTOM_DOUBTFUL_LAYOUT, &collector->doubted, collector->doubted.detail);
    if (collector->dangling.times)
        warn(&j, RC_SYMPTOM_DANGLING, &collector->dangling,
             rc_builder_count(builder, collector->dangling.times, "link"));
    j.name = "@num_samples";
    if (collector->miscounted.times)
        warn(&j, RC_SYMPTOM_LENGTH, &collector->miscounted, collector->miscounted.detail);
}
