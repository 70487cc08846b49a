#include "daemon/survey/inspect/inspect.h"

#include "daemon/base/text.h"

#include <math.h>
#include <string.h>

enum { MOST_STREAMS = 50, MOST_OF_A_KIND = 5, MOST_FAULTS = 20, MOST_NAMES = 8, LONGEST_TASK = 80 };

typedef struct catalog_printer {
    rc_builder builder;
    FILE *out;
    bool all;
    const rc_collection *collection; /* or NULL */
    size_t folder_length;            /* of what its files' paths share */
} catalog_printer;

static size_t shared_folder(rc_names files) {
    const char *first = files.names[0];
    size_t length = strlen(first);
    for (size_t i = 1; i < files.count; i++)
        while (strncmp(first, files.names[i], length) != 0)
            length--;
    while (length > 0 && first[length - 1] != '/')
        length--;
    return length;
}

static const char *list_text(catalog_printer *p, rc_names items) {
    return rc_builder_list(&p->builder, items, p->all ? SIZE_MAX : MOST_NAMES);
}

static const char *episodes_text(catalog_printer *p) {
    rc_builder *builder = &p->builder;
    const rc_collection *c = p->collection;
    const char *count = rc_builder_number(builder, c->episode_count);
    const char *longest = rc_builder_count(builder, c->longest, "row");
    if (c->episode_count == 1)
        return rc_builder_format(builder, "1, of T = %s", longest);
    const char *lengths = c->shortest == c->longest
                              ? longest
                              : rc_builder_format(builder, "%s to %s (median %s)",
                                                  rc_builder_number(builder, c->shortest), longest,
                                                  rc_builder_number(builder, c->median));
    return rc_builder_format(builder, "%s, of T = %s; %s in all", count, lengths,
                             rc_builder_number(builder, c->rows));
}

static const char *rate_text(catalog_printer *p) {
    const rc_collection *c = p->collection;
    if (c->most_hz > 0 && c->least_hz == c->most_hz)
        return rc_builder_format(&p->builder, "%g Hz, as stated", c->most_hz);
    if (c->most_hz > 0)
        return c->least_hz > 0
                   ? rc_builder_format(&p->builder, "%g to %g Hz, as stated", c->least_hz,
                                       c->most_hz)
                   : rc_builder_format(&p->builder, "some episodes state %g Hz, and some none",
                                       c->most_hz);
    for (size_t i = 0; i < c->stream_count; i++)
        if (c->streams[i].kind == RC_STREAM_CLOCK)
            return "none stated; see the clocks below";
    return "none stated, and no stamps found; give `hz` for anything in seconds";
}

static const char *tasks_text(catalog_printer *p) {
    rc_names tasks = {0};
    for (const rc_listed_episode *e = p->collection->episodes; e; e = e->next_in_collection)
        if (e->task)
            rc_builder_add(&p->builder, &tasks, e->task);
    if (tasks.count == 0)
        return "";
    const char *first = tasks.names[0];
    int length = (int)strnlen(first, LONGEST_TASK);
    while ((first[length] & 0xc0) == 0x80 && length > 0)
        length--;
    rc_names_sort(tasks);
    int64_t others = 0;
    for (size_t i = 1; i < tasks.count; i++)
        others += strcmp(tasks.names[i - 1], tasks.names[i]) != 0;
    return rc_builder_join(
        &p->builder,
        rc_builder_format(&p->builder, "\"%.*s%s\"", length, first, first[length] ? "..." : ""),
        " and ", others ? rc_builder_count(&p->builder, others, "other") : "");
}

static void print_summary(catalog_printer *p) {
    rc_builder *builder = &p->builder;
    const rc_collection *c = p->collection;
    const char *first = c->files.names[0];
    if (c->files.count == 1)
        rc_builder_line(builder, p->out, "%s", first);
    else
        rc_builder_line(builder, p->out, "%.*s: %s, from %s to %s", (int)p->folder_length, first,
                        rc_builder_count(builder, (int64_t)c->files.count, "file"),
                        first + p->folder_length,
                        c->files.names[c->files.count - 1] + p->folder_length);
    rc_names splits = {0}, cells = {0};
    for (const rc_split *split = c->splits; split < c->splits + c->split_count; split++)
        rc_builder_addf(builder, &splits, "%s (%s)", split->name,
                        rc_builder_number(builder, split->episodes));
    const char *facts[][2] = {{"layout", rc_layout_text(builder, &c->layout)},
                              {"episodes", episodes_text(p)},
                              {"rate", rate_text(p)},
                              {"splits", list_text(p, splits)},
                              {"task", tasks_text(p)}};
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++)
        for (int cell = 0; cell < 2 && *facts[i][1]; cell++)
            rc_builder_add(builder, &cells, facts[i][cell]);
    rc_builder_table(builder, p->out, cells, 2);
}

static const char *values_text(catalog_printer *p, const rc_profile *stream) {
    double least = INFINITY, most = -INFINITY;
    for (int32_t i = 0; i < stream->column_count; i++) {
        const rc_column_profile *column = &stream->columns[i];
        least = column->has_values ? fmin(least, column->least) : least;
        most = column->has_values ? fmax(most, column->most) : most;
    }
    int digits = rc_dtype_is_float(stream->row.dtype) ? 4 : 15;
    bool is_finite =
        !stream->findings[RC_WARN_NAN].times && !stream->findings[RC_WARN_INFINITY].times;
    return !stream->columns ? ""
           : least > most   ? "no finite value"
           : least == most && is_finite
               ? rc_builder_format(&p->builder, "always %.*g", digits, most)
               : rc_builder_format(&p->builder, "%.*g to %.*g", digits, least, digits, most);
}

static const char *clock_text(catalog_printer *p, const rc_profile *clock) {
    rc_unit_hint unit = rc_clock_unit(clock);
    const char *rate = rc_clock_rate_text(&p->builder, clock);
    if (!unit.per_second)
        return rc_builder_format(&p->builder, "clock: %s; %s", rate, unit.why);
    return rc_builder_format(&p->builder, "clock: %s %s %s (%s)", rate,
                             unit.is_stated ? "in" : "if in", unit.name, unit.why);
}

/* "3:7 quat, 7 two values". */
static const char *traits_text(catalog_printer *p, const rc_profile *stream) {
    rc_names list = {0};
    for (size_t i = 0; i < stream->traits.count; i++) {
        const rc_trait *t = &stream->traits.list[i];
        if (t->certainty != RC_DOUBTFUL)
            rc_builder_addf(&p->builder, &list, "%s in %s",
                            t->certainty == RC_ADVISED ? "two values" : rc_kind_names[t->kind],
                            rc_range_text(&p->builder, t->start, t->stop));
    }
    return stream->image == RC_IMAGE_POINTS ? "points"
           : stream->image
               ? rc_builder_format(&p->builder, "%s frames", rc_image_kind_names[stream->image])
               : list_text(p, list);
}

static const char *note_text(catalog_printer *p, const rc_profile *stream) {
    switch (stream->kind) {
    case RC_STREAM_NUMBERS:
        return rc_builder_join(&p->builder, values_text(p, stream), "; ", traits_text(p, stream));
    case RC_STREAM_TABLE:
        return list_text(p, rc_profile_fields(&p->builder, stream));
    case RC_STREAM_CLOCK:
        return clock_text(p, stream);
    case RC_STREAM_NANOS:
        return "the second half of a clock";
    case RC_STREAM_OTHER:
        return stream->refusal;
    default:
        return "images";
    }
}

/* What is no time series only gets its name, unless all is asked for. */
static void print_streams(catalog_printer *p) {
    rc_builder *builder = &p->builder;
    const rc_collection *c = p->collection;
    rc_names cells = {0}, fixed = {0};
    int64_t listed = 0;
    for (const rc_profile *s = c->streams; s < c->streams + c->stream_count; s++) {
        if (s->fixed && !p->all)
            rc_builder_add(
                builder, &fixed,
                rc_builder_join(builder, s->path, " ", rc_stream_shape_text(builder, s)));
        if (!p->all && (s->fixed || listed++ >= MOST_STREAMS))
            continue;
        rc_builder_add(
            builder, &cells,
            rc_builder_join(builder, s->path, ", ", s->clock.is_first_column ? "column 0" : ""));
        rc_builder_add(builder, &cells, rc_stream_type_text(s));
        rc_builder_add(builder, &cells, rc_stream_shape_text(builder, s));
        rc_builder_add(builder, &cells, note_text(p, s));
    }
    fputc('\n', p->out);
    rc_builder_table(builder, p->out, cells, 4);
    if (listed > MOST_STREAMS)
        rc_builder_line(builder, p->out, "  and %s more, which --all lists",
                        rc_builder_number(builder, listed - MOST_STREAMS));
    if (fixed.count > 3 && !p->all)
        rc_builder_line(builder, p->out, "  Not over time: %s, %s and %zu more, which --all lists",
                        fixed.names[0], fixed.names[1], fixed.count - 2);
    else if (fixed.count)
        rc_builder_line(builder, p->out, "  Not over time: %s", list_text(p, fixed));
}

/* Leaves out what the heading and the stream's name have said. */
static const char *position_text(catalog_printer *p, const rc_warning *warning) {
    const rc_collection *c = p->collection;
    rc_position where = warning->where;
    if (!c || !where.file)
        return "";
    const char *text = c->files.count > 1 ? where.file + p->folder_length : "";
    if (where.dataset && (*text || !warning->stream || strcmp(where.dataset, warning->stream) != 0))
        text = rc_builder_join(&p->builder, text, ": ", where.dataset);
    if (where.row >= 0)
        text = rc_builder_join(&p->builder, text, ", ",
                               rc_builder_format(&p->builder, "row %d", where.row));
    return *text ? rc_builder_format(&p->builder, "see %s", text) : "";
}

static void print_warning(catalog_printer *p, const rc_warning *warning) {
    rc_builder *builder = &p->builder;
    int64_t all = p->collection ? p->collection->episode_count : 0;
    const char *share =
        warning->episodes == 0 || all < 2 ? ""
        : warning->episodes == all
            ? "every episode"
            : rc_builder_format(builder, "%s of %s", rc_builder_number(builder, warning->episodes),
                                rc_builder_count(builder, all, "episode"));
    const char *where = rc_builder_join(builder, share, "; ", position_text(p, warning));
    rc_builder_line(
        builder, p->out, "    %s%s",
        rc_builder_join(builder, warning->stream ? warning->stream : "", ": ", warning->text),
        *where ? rc_builder_format(builder, " (%s)", where) : "");
}

static const char *label_of(rc_warning_kind kind) {
    bool is_harmless =
        kind == RC_WARN_EMPTY_EPISODE || kind == RC_WARN_JUMP || kind == RC_WARN_QUATERNION;
    return kind <= RC_WARN_UNREADABLE ? "fault" : is_harmless ? "note" : "warning";
}

static void print_warnings(catalog_printer *p, rc_warnings warnings, int64_t most) {
    for (rc_warning_kind kind = 0; kind < RC_WARNING_KINDS; kind++) {
        int64_t count = 0;
        for (const rc_warning *w = warnings.list; w < warnings.list + warnings.count; w++) {
            if (w->kind != kind)
                continue;
            if (count++ == 0)
                rc_builder_line(&p->builder, p->out, "  %s: %s; %s", label_of(kind),
                                rc_warning_texts[kind].title, rc_warning_texts[kind].advice);
            if (count <= most || p->all)
                print_warning(p, w);
        }
        if (count > most && !p->all)
            rc_builder_line(&p->builder, p->out, "    and %s more, which --all lists",
                            rc_builder_number(&p->builder, count - most));
    }
}

bool rc_inspect_print(const rc_catalog *catalog, bool all, FILE *out, rc_error *error) {
    catalog_printer p = {.out = out, .all = all};
    for (p.collection = catalog->collections; p.collection; p.collection = p.collection->next) {
        p.folder_length = shared_folder(p.collection->files);
        print_summary(&p);
        print_streams(&p);
        fputs(p.collection->warnings.count ? "\n" : "\n  Nothing looks wrong.\n", out);
        print_warnings(&p, p.collection->warnings, MOST_OF_A_KIND);
        if (p.collection->next || catalog->faults.count)
            fputc('\n', out);
    }
    if (catalog->faults.count)
        fputs("Left out\n", out);
    print_warnings(&p, catalog->faults, MOST_FAULTS);
    rc_arena_free(&p.builder.arena);
    return rc_builder_check(&p.builder, error);
}
