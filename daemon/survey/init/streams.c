/* Clocks and streams: what the files state is written, and what they only suggest is offered. */
#include "daemon/survey/init/draft.h"

#include "daemon/base/naming.h"
#include "daemon/base/text.h"
#include "daemon/survey/catalog/hints.h"

#include <string.h>

enum { MOST_OFFERED_CLOCKS = 4, BEST_CLOCK_RANK = 2 };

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
    for (rc_symptom symptom = 0; symptom < RC_SYMPTOM_COUNT; symptom++)
        if (clock->sightings[symptom].episodes && symptom != RC_SYMPTOM_GAP)
            return rc_symptoms[symptom].title;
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
static rc_names clock_offers(const rc_spec_draft *d, const rc_candidate *candidate) {
    const rc_collection *c = d->choice->collection;
    rc_names offers = {0};
    if (candidate->clock)
        rc_builder_add(d->builder, &offers, clock_line(d->builder, candidate->clock));
    for (int rank = BEST_CLOCK_RANK; !candidate->clock && rank >= 0; rank--)
        for (const rc_profile *clock = c->streams; clock < c->streams + c->stream_count; clock++)
            if (clock->kind == RC_STREAM_CLOCK && clock->lengths == candidate->stream->lengths &&
                offers.count < MOST_OFFERED_CLOCKS && clock_rank(d->builder, clock) == rank)
                rc_builder_add(d->builder, &offers, clock_line(d->builder, clock));
    return offers;
}

void rc_draft_clock(const rc_spec_draft *d) {
    const rc_choice *choice = d->choice;
    const rc_collection *c = choice->collection;
    if (choice->timed) {
        rc_builder_line(d->builder, d->out, "%s", clock_line(d->builder, choice->lead->clock));
        return;
    }
    rc_names offers = clock_offers(d, choice->lead);
    if (c->least_hz > 0 && c->least_hz == c->most_hz)
        fprintf(d->out, "# The files state a rate of %g Hz.\n", c->least_hz);
    else if (c->least_hz > 0)
        fprintf(d->out, "# The files state rates of %g to %g Hz.\n", c->least_hz, c->most_hz);
    else
        fprintf(d->out,
                "# Steps count rows. For anything in seconds, give the rate of recording%s:\n# hz: "
                "RATE\n",
                offers.count ? ", or a clock" : "");
    for (size_t i = 0; i < offers.count; i++)
        rc_builder_line(d->builder, d->out, "# %s", offers.names[i]);
}

typedef struct entry {
    rc_builder *builder;
    rc_names lines;
} entry;

static void add(entry *e, const char *line) {
    rc_builder_add(e->builder, &e->lines, line);
}

static void add_fields(entry *e, const rc_profile *table) {
    const char *fields = "", *last = "";
    for (int32_t i = 0; i < table->column_count; i++) {
        const rc_column_profile *column = &table->columns[i];
        if (rc_column_is_signal(column) && strcmp(column->field, last) != 0)
            fields = rc_builder_join(e->builder, fields, ", ",
                                     rc_builder_yaml(e->builder, last = column->field));
    }
    add(e, rc_builder_format(e->builder, "fields: [%s]", fields));
}

static void add_clock(entry *e, const rc_spec_draft *d, const rc_candidate *candidate) {
    const rc_choice *choice = d->choice;
    const rc_profile *clock = candidate->clock;
    if (candidate->standing == RC_STANDING_NEEDS_CLOCK) {
        rc_names offers = clock_offers(d, candidate);
        add(e, offers.count ? offers.names[0] : "hz: RATE");
        return;
    }
    if (candidate->standing == RC_STANDING_SPARE) {
        if (choice->timed && candidate->stream->lengths != choice->lead->stream->lengths)
            add(e, clock_line(e->builder, clock));
        return;
    }
    if (clock && clock != choice->lead->clock)
        add(e, rc_builder_join(e->builder, choice->timed ? "" : "#", " ",
                               clock_line(e->builder, clock)));
}

/* No line to enable, since its kinds would then be one column off. */
static void note_time_column(entry *e, const rc_collection *c, const rc_profile *stream) {
    for (const rc_profile *clock = c->streams; clock < c->streams + c->stream_count; clock++)
        if (clock->clock.is_first_column && strcmp(clock->path, stream->path) == 0)
            add(e, rc_builder_format(
                       e->builder,
                       "# Column 0 is the time. To leave it out, write `columns: \"1:\"`%s.",
                       stream->traits.count ? " and lower the columns in `kinds` by 1" : ""));
}

/* One last row of NaN is how some recorders even out their lengths. */
static void offer_latch(entry *e, const rc_profile *stream) {
    const rc_sighting *tail = &stream->sightings[RC_SYMPTOM_TRAILING_NAN];
    if (tail->size > 1)
        add(e, rc_builder_format(
                   e->builder,
                   "# latched: true  # if its last row stays valid: up to %s of NaN follow it",
                   rc_builder_count(e->builder, (int64_t)tail->size, "row")));
}

static rc_names entry_lines(const rc_spec_draft *d, const rc_candidate *candidate) {
    entry e = {d->builder, {0}};
    const rc_profile *stream = candidate->stream;
    bool is_taken = candidate->standing == RC_STANDING_TAKEN;
    if (stream->kind == RC_STREAM_TABLE)
        add_fields(&e, stream);
    add_clock(&e, d, candidate);
    if (candidate->standing != RC_STANDING_SPARE)
        rc_draft_kinds(d, candidate, &e.lines);
    if (is_taken) {
        note_time_column(&e, d->choice->collection, stream);
        offer_latch(&e, stream);
    }
    if (is_taken && stream->kind == RC_STREAM_ENCODED && stream->row.shape[2] == 3)
        add(&e, "# channels: bgr  # if `robocached preview` shows red and blue swapped");
    return e.lines;
}

void rc_draft_streams(const rc_spec_draft *d) {
    const rc_choice *choice = d->choice;
    bool started = false, any_taken = false;
    for (size_t i = 0; i < choice->count; i++)
        any_taken |= choice->candidates[i].standing == RC_STANDING_TAKEN &&
                     entry_lines(d, &choice->candidates[i]).count;
    for (size_t i = 0; i < choice->count; i++) {
        const rc_candidate *candidate = &choice->candidates[i];
        rc_names lines = candidate->is_listed ? entry_lines(d, candidate) : (rc_names){0};
        if (lines.count == 0)
            continue;
        if (!started)
            fputs(any_taken ? "\nstreams:\n" : "\n# streams:\n", d->out);
        started = true;
        const char *mark = candidate->standing == RC_STANDING_TAKEN ? "" : "# ";
        rc_builder_line(d->builder, d->out, "  %s%s:", mark,
                        rc_builder_yaml(d->builder, candidate->stream->path));
        for (size_t line = 0; line < lines.count; line++)
            rc_builder_line(d->builder, d->out, "  %s  %s", mark, lines.names[line]);
    }
}
