#include "daemon/survey/init/streams.h"

#include "daemon/base/naming.h"
#include "daemon/base/text.h"

#include <string.h>

enum { MOST_OFFERED_CLOCKS = 4, BEST_CLOCK_RANK = 2 };

/* A usual rate of a policy, and the least of a sensor that would be thinned to it. */
static const double usual_anchors = 20, fast_sensor = 95;

static const char *time_text(rc_builder *builder, const rc_profile *clock) {
    const char *path = rc_builder_yaml(builder, clock->path);
    rc_unit_hint unit = rc_clock_unit(clock);
    if (clock->clock.is_first_column)
        return rc_builder_format(builder, "time: {path: %s, column: 0}", path);
    if (unit.per_second == 1 && rc_dtype_is_float(clock->row.dtype))
        return rc_builder_format(builder, "time: %s", path);
    if (clock->clock.nanos)
        path = rc_builder_format(builder, "%s, nanos: %s", path,
                                 rc_builder_yaml(builder, clock->clock.nanos));
    return rc_builder_format(builder, "time: {path: %s, unit: %s}", path, unit.name);
}

static const char *flaw_of(const rc_profile *clock) {
    for (rc_warning_kind kind = 0; kind < RC_WARNING_KINDS; kind++)
        if (clock->findings[kind].episodes && kind != RC_WARN_GAP)
            return rc_warning_texts[kind].title;
    return "no steps";
}

/* With a remark on its rate and its unit. */
static const char *clock_line(rc_builder *builder, const rc_profile *clock) {
    rc_unit_hint unit = rc_clock_unit(clock);
    const char *rate = rc_clock_rate_text(builder, clock), *line = time_text(builder, clock);
    if (!rc_clock_is_sound(clock))
        return rc_builder_format(builder, "%s  # not sound: %s", line, flaw_of(clock));
    if (!unit.per_second)
        return rc_builder_format(builder, "%s  # %s; UNIT is s, ms, us or ns", line, rate);
    return unit.is_stated
               ? rc_builder_format(builder, "%s  # %s", line, rate)
               : rc_builder_format(builder, "%s  # %s, if its unit is %s", line, rate, unit.name);
}

/* Of a recorder's many stamps, those of a step or a reading come before any one device's. */
static int clock_rank(rc_builder *builder, const rc_profile *clock) {
    const char *name = rc_last_part(clock->path);
    return rc_name_without_serials(builder, clock->path) || strchr(clock->path, '*')
               ? 0
               : 1 + (rc_name_has(name, "step read") && !rc_name_ends_in(name, "end"));
}

/* The nearest, or else some of the stream's length. */
static rc_names clock_offers(const rc_choice *choice, const rc_candidate *candidate) {
    const rc_collection *c = choice->collection;
    rc_names offers = {0};
    if (candidate->clock)
        rc_builder_add(choice->builder, &offers, clock_line(choice->builder, candidate->clock));
    for (int rank = BEST_CLOCK_RANK; !candidate->clock && rank >= 0; rank--)
        for (const rc_profile *clock = c->streams; clock < c->streams + c->stream_count; clock++)
            if (clock->kind == RC_STREAM_CLOCK && clock->lengths == candidate->stream->lengths &&
                offers.count < MOST_OFFERED_CLOCKS && clock_rank(choice->builder, clock) == rank)
                rc_builder_add(choice->builder, &offers, clock_line(choice->builder, clock));
    return offers;
}

void rc_choice_write_clock(const rc_choice *choice, FILE *out) {
    const rc_collection *c = choice->collection;
    if (choice->timed) {
        rc_builder_line(choice->builder, out, "%s",
                        clock_line(choice->builder, choice->anchor->clock));
        return;
    }
    rc_names offers = clock_offers(choice, choice->anchor);
    if (c->least_hz > 0 && c->least_hz == c->most_hz)
        fprintf(out, "# The files state a rate of %g Hz.\n", c->least_hz);
    else if (c->least_hz > 0)
        fprintf(out, "# The files state rates of %g to %g Hz.\n", c->least_hz, c->most_hz);
    else
        fprintf(out,
                "# Steps count rows. For anything in seconds, give the rate of recording%s:\n# hz: "
                "RATE\n",
                offers.count ? ", or a clock" : "");
    for (size_t i = 0; i < offers.count; i++)
        rc_builder_line(choice->builder, out, "# %s", offers.names[i]);
}

/* Columns count among those that the stream keeps. */
static int32_t kept_before(const rc_profile *stream, int32_t column) {
    int32_t kept = column;
    for (int32_t i = 0; stream->kind == RC_STREAM_TABLE && i < column; i++)
        kept -= !rc_column_is_signal(&stream->columns[i]);
    return kept;
}

static int32_t kept_columns(const rc_profile *stream) {
    return kept_before(stream, (int32_t)rc_row_last_axis(&stream->row));
}

static const char *with_kind(rc_builder *builder, const char *kinds, int32_t start, int32_t stop,
                             rc_kind kind) {
    return rc_builder_join(builder, kinds, ", ",
                           rc_builder_format(builder, "\"%s\": %s",
                                             rc_range_text(builder, start, stop),
                                             rc_kind_names[kind]));
}

/* Single columns of one kind make one range. */
static bool is_continued(const rc_trait *t) {
    return t->stop == t->start + 1 && t[1].start == t->stop && t[1].kind == t->kind &&
           t[1].certainty == t->certainty;
}

/* With `between`, the columns that have no trait get that kind. */
static const char *kinds_text(const rc_choice *choice, const rc_profile *stream, bool with_doubtful,
                              rc_kind between) {
    const char *text = "";
    rc_kind order = choice->collection->quaternion;
    int32_t done = 0;
    for (size_t i = 0; i < stream->traits.count; i++) {
        const rc_trait *t = &stream->traits.list[i];
        if (t->certainty == RC_DOUBTFUL && !(with_doubtful && t->kind))
            continue;
        int32_t start = kept_before(stream, t->start);
        if (between && start > done)
            text = with_kind(choice->builder, text, done, start, between);
        done = start + rc_kind_columns(t->kind);
        for (; i + 1 < stream->traits.count && is_continued(&stream->traits.list[i]); i++)
            done++;
        text = with_kind(choice->builder, text, start, done,
                         t->kind == RC_KIND_QUAT && order ? order : t->kind);
    }
    return between && done < kept_columns(stream)
               ? with_kind(choice->builder, text, done, kept_columns(stream), between)
               : text;
}

static void offer_kinds(const rc_choice *choice, const char *kinds, bool replaces,
                        rc_names *lines) {
    rc_builder_addf(choice->builder, lines, "# kinds: {%s}%s", kinds,
                    replaces ? "  # instead" : "");
}

/* Returns whether it has set `interp`. */
static bool add_traits(const rc_choice *choice, const rc_profile *stream, bool is_change,
                       rc_names *lines) {
    rc_builder *builder = choice->builder;
    const char *kinds = kinds_text(choice, stream, false, RC_KIND_PLAIN), *doubtful = "";
    bool has_quaternion = false, has_no_kind = false;
    for (size_t i = 0; i < stream->traits.count; i++) {
        const rc_trait *t = &stream->traits.list[i];
        has_quaternion |= t->kind == RC_KIND_QUAT && t->certainty == RC_CERTAIN;
        has_no_kind |= !t->kind;
        if (t->certainty == RC_DOUBTFUL && t->kind)
            doubtful = rc_builder_join(builder, doubtful, ", ",
                                       rc_range_text(builder, kept_before(stream, t->start),
                                                     kept_before(stream, t->stop)));
    }
    if (*kinds)
        rc_builder_addf(builder, lines, "kinds: {%s}%s", kinds,
                        has_quaternion && !choice->collection->quaternion
                            ? "  # quat_xyzw or quat_wxyz, if you know the order"
                            : "");
    if (*doubtful) {
        rc_builder_addf(
            builder, lines,
            "# Columns %s may hold a rotation. To blend rows, correct and enable this:", doubtful);
        offer_kinds(choice, kinds_text(choice, stream, true, RC_KIND_PLAIN), *kinds, lines);
    }
    if (is_change) {
        rc_builder_add(builder, lines,
                       "# Each row is a change. For another rate, say which columns add up:");
        offer_kinds(choice, kinds_text(choice, stream, false, RC_KIND_INCREMENT), *kinds, lines);
    }
    if (has_no_kind)
        rc_builder_add(builder, lines,
                       "interp: nearest  # blending would spoil its poses of 3 by 4");
    return has_no_kind;
}

static void add_mean(const rc_choice *choice, const rc_candidate *candidate, rc_names *lines) {
    const rc_profile *stream = candidate->stream;
    rc_stream_spec plain = rc_plain_stream(stream->path, 0);
    double hz = choice->timed && candidate->use == RC_USE_TAKEN ? rc_clock_hz(candidate->clock)
                                                                : choice->collection->least_hz;
    if (candidate->aliases)
        rc_builder_add(choice->builder, lines,
                       "interp: mean  # it changes too quickly for the anchors");
    else if (hz >= fast_sensor && rc_stream_aliases(&plain, stream->traits, hz / usual_anchors))
        rc_builder_add(choice->builder, lines,
                       "# interp: mean  # at a lower rate, where it would alias");
}

static void add_kinds(const rc_choice *choice, const rc_candidate *candidate, rc_names *lines) {
    rc_builder *builder = choice->builder;
    const rc_profile *stream = candidate->stream;
    rc_stream_spec plain = rc_plain_stream(stream->path, 0);
    if (stream->image == RC_IMAGE_POINTS) {
        rc_builder_add(builder, lines, "interp: nearest  # its rows are points or frames");
    } else if (stream->image) {
        if (stream->kind == RC_STREAM_NUMBERS)
            rc_builder_addf(builder, lines, "image: %s", rc_image_kind_names[stream->image]);
    } else if (candidate->purpose == RC_PURPOSE_REWARD) {
        /* Beyond the episode an increment is 0, where a preset's loader repeats the last row. */
        if (!choice->has_preset)
            rc_builder_addf(builder, lines, "kinds: {%s}",
                            kinds_text(choice, stream, false, RC_KIND_INCREMENT));
    } else {
        /* Any `interp` would pass for the answer to what a change per step should become. */
        bool is_change = rc_stream_seems_change(&plain, choice->collection->has_delta_actions);
        if (!add_traits(choice, stream, is_change, lines) && !is_change)
            add_mean(choice, candidate, lines);
    }
}

static void add_fields(const rc_choice *choice, const rc_profile *table, rc_names *lines) {
    const char *fields = "", *last = "";
    for (int32_t i = 0; i < table->column_count; i++) {
        const rc_column_profile *column = &table->columns[i];
        if (rc_column_is_signal(column) && strcmp(column->field, last) != 0)
            fields = rc_builder_join(choice->builder, fields, ", ",
                                     rc_builder_yaml(choice->builder, last = column->field));
    }
    rc_builder_addf(choice->builder, lines, "fields: [%s]", fields);
}

static void add_clock(const rc_choice *choice, const rc_candidate *candidate, rc_names *lines) {
    const rc_profile *clock = candidate->clock;
    if (candidate->use == RC_USE_NEEDS_CLOCK) {
        rc_names offers = clock_offers(choice, candidate);
        rc_builder_add(choice->builder, lines, offers.count ? offers.names[0] : "hz: RATE");
        return;
    }
    if (candidate->use == RC_USE_SPARE) {
        if (choice->timed && candidate->stream->lengths != choice->anchor->stream->lengths)
            rc_builder_add(choice->builder, lines, clock_line(choice->builder, clock));
        return;
    }
    if (clock && clock != choice->anchor->clock)
        rc_builder_add(choice->builder, lines,
                       rc_builder_join(choice->builder, choice->timed ? "" : "#", " ",
                                       clock_line(choice->builder, clock)));
}

/* No line to enable, since its kinds would then be one column off. */
static void note_time_column(const rc_choice *choice, const rc_profile *stream, rc_names *lines) {
    const rc_collection *c = choice->collection;
    for (const rc_profile *clock = c->streams; clock < c->streams + c->stream_count; clock++)
        if (clock->clock.is_first_column && strcmp(clock->path, stream->path) == 0)
            rc_builder_addf(choice->builder, lines,
                            "# Column 0 is the time. To leave it out, write `columns: \"1:\"`%s.",
                            stream->traits.count ? " and lower the columns in `kinds` by 1" : "");
}

/* One last row of NaN is how some recorders even out their lengths. */
static void offer_latch(const rc_choice *choice, const rc_profile *stream, rc_names *lines) {
    const rc_finding *tail = &stream->findings[RC_WARN_TRAILING_NAN];
    if (tail->size > 1)
        rc_builder_addf(choice->builder, lines,
                        "# latched: true  # if its last row stays valid: up to %s of NaN follow it",
                        rc_builder_count(choice->builder, (int64_t)tail->size, "row"));
}

static rc_names entry_lines(const rc_choice *choice, const rc_candidate *candidate) {
    rc_names lines = {0};
    const rc_profile *stream = candidate->stream;
    bool is_taken = candidate->use == RC_USE_TAKEN;
    if (stream->kind == RC_STREAM_TABLE)
        add_fields(choice, stream, &lines);
    add_clock(choice, candidate, &lines);
    if (candidate->use != RC_USE_SPARE)
        add_kinds(choice, candidate, &lines);
    if (is_taken) {
        note_time_column(choice, stream, &lines);
        offer_latch(choice, stream, &lines);
    }
    if (is_taken && stream->kind == RC_STREAM_ENCODED && stream->row.shape[2] == 3 &&
        stream->row.dtype == RC_UINT8)
        rc_builder_add(choice->builder, &lines,
                       "# channels: bgr  # if `robocached preview` shows red and blue swapped");
    return lines;
}

void rc_choice_write_streams(const rc_choice *choice, FILE *out) {
    bool started = false, any_taken = false;
    for (const rc_candidate *each = choice->candidates; each < choice->end; each++)
        any_taken |= each->use == RC_USE_TAKEN && entry_lines(choice, each).count;
    for (const rc_candidate *candidate = choice->candidates; candidate < choice->end; candidate++) {
        rc_names lines = candidate->is_listed ? entry_lines(choice, candidate) : (rc_names){0};
        if (lines.count == 0)
            continue;
        if (!started)
            fputs(any_taken ? "\nstreams:\n" : "\n# streams:\n", out);
        started = true;
        const char *mark = candidate->use == RC_USE_TAKEN ? "" : "# ";
        rc_builder_line(choice->builder, out, "  %s%s:", mark,
                        rc_builder_yaml(choice->builder, candidate->stream->path));
        for (size_t line = 0; line < lines.count; line++)
            rc_builder_line(choice->builder, out, "  %s  %s", mark, lines.names[line]);
    }
}
