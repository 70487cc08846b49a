#include "daemon/survey/catalog/profile.h"

#include "daemon/base/naming.h"

#include <math.h>
#include <string.h>

rc_profile rc_profile_like(rc_builder *builder, const rc_profile *example) {
    rc_profile total = {
        .path = rc_builder_copy(builder, example->path),
        .pattern = rc_builder_copy(builder, example->pattern),
        .kind = example->kind,
        .codec = example->codec,
        .refusal = rc_builder_copy(builder, example->refusal),
        .row = example->row,
        .image = example->image,
        .outside = example->outside,
        .has_own_stamps = example->has_own_stamps,
        .least_rows = INT32_MAX,
        .clock = {rc_builder_copy(builder, example->clock.owner),
                  rc_builder_copy(builder, example->clock.nanos), example->clock.is_first_column,
                  .shortest_step = INFINITY},
    };
    if (example->columns)
        total.columns =
            rc_builder_array(builder, (size_t)example->column_count, sizeof *total.columns);
    total.column_count = total.columns ? example->column_count : 0;
    for (int32_t i = 0; i < total.column_count; i++) {
        const rc_column_profile *column = &example->columns[i];
        total.columns[i] = (rc_column_profile){rc_builder_copy(builder, column->field),
                                               column->is_float, .is_clock = column->is_clock};
    }
    return total;
}

bool rc_profile_same_type(const rc_profile *a, const rc_profile *b) {
    if (a->kind != b->kind || a->codec != b->codec || a->column_count != b->column_count ||
        a->outside != b->outside)
        return false;
    for (int32_t i = 0; a->kind == RC_STREAM_TABLE && i < a->column_count; i++)
        if (strcmp(a->columns[i].field, b->columns[i].field) != 0)
            return false;
    return a->kind == RC_STREAM_OTHER || rc_row_same_shape(&a->row, &b->row);
}

rc_names rc_profile_fields(rc_builder *builder, const rc_profile *table) {
    rc_names fields = {0};
    for (int32_t i = 0; i < table->column_count; i++)
        if (i == 0 || strcmp(table->columns[i].field, table->columns[i - 1].field) != 0)
            rc_builder_add(builder, &fields, table->columns[i].field);
    return fields;
}

void rc_column_note(rc_column_profile *column, double finite_value) {
    if (!column->has_values || finite_value < column->least)
        column->least = finite_value;
    if (!column->has_values || finite_value > column->most)
        column->most = finite_value;
    column->has_values = true;
}

static void add_column(rc_column_profile *total, const rc_column_profile *more) {
    if (more->has_values) {
        rc_column_note(total, more->least);
        rc_column_note(total, more->most);
    }
    total->has_nan |= more->has_nan;
    total->has_infinity |= more->has_infinity;
}

static void add_clock(rc_clock_profile *total, const rc_clock_profile *more) {
    total->largest = fmax(total->largest, more->largest);
    if (more->steps == 0)
        return;
    total->span += more->span;
    total->steps += more->steps;
    total->shortest_step = fmin(total->shortest_step, more->span / (double)more->steps);
    total->longest_step = fmax(total->longest_step, more->span / (double)more->steps);
}

void rc_profile_add(rc_builder *builder, rc_profile *total, rc_profile *more) {
    if (strcmp(total->path, more->path) != 0)
        total->path = total->pattern;
    total->mixed_types |= total->row.dtype != more->row.dtype;
    total->episodes++;
    total->rows += more->rows;
    total->clocked += more->clocked;
    total->lengths += more->lengths;
    total->least_rows = more->rows < total->least_rows ? (int32_t)more->rows : total->least_rows;
    total->most_rows = more->rows > total->most_rows ? (int32_t)more->rows : total->most_rows;
    rc_finding_add(builder, &total->present, more->present);
    for (int i = 0; i < 3; i++)
        rc_finding_add(builder, &total->offsets[i], more->offsets[i]);
    for (int i = 0; i < RC_WARNING_KINDS; i++)
        rc_finding_add(builder, &total->findings[i], more->findings[i]);
    for (int32_t i = 0; i < total->column_count; i++)
        add_column(&total->columns[i], &more->columns[i]);
    add_clock(&total->clock, &more->clock);
    total->changes |= more->changes;
    if (total->evidence && more->evidence) {
        rc_evidence_merge(total->evidence, more->evidence);
    } else if (more->evidence) {
        total->evidence = more->evidence;
        more->evidence = NULL;
    }
}

void rc_profile_find_traits(rc_builder *builder, rc_profile *profile) {
    if (!profile->evidence)
        return;
    rc_kind_spec *plain = rc_builder_array(builder, (size_t)profile->column_count, sizeof *plain);
    size_t count = 0;
    for (int32_t i = 0; plain && i < profile->column_count; i++)
        if (!rc_column_is_signal(&profile->columns[i]))
            plain[count++] = (rc_kind_spec){.columns = {.start = i, .stop = i + 1}};
    builder->failed |= !rc_evidence_judge(profile->evidence, (rc_kinds_spec){plain, count},
                                          &builder->arena, &profile->traits, NULL);
}

static const char *rows_text(rc_builder *builder, const rc_profile *stream) {
    static const char *const near[] = {"T-1", "T", "T+1"};
    for (int i = 0; i < 3 && !stream->fixed; i++)
        if (2 * stream->offsets[i].episodes > stream->episodes)
            return near[i];
    return stream->least_rows == stream->most_rows
               ? rc_builder_format(builder, "%d", stream->most_rows)
               : rc_builder_format(builder, "%d to %d", stream->least_rows, stream->most_rows);
}

const char *rc_stream_shape_text(rc_builder *builder, const rc_profile *stream) {
    if (stream->most_rows == 0)
        return "";
    const char *axes = rows_text(builder, stream);
    for (int axis = 0; stream->kind != RC_STREAM_TABLE && axis < stream->row.rank; axis++)
        axes = rc_builder_format(builder, "%s, %ld", axes, stream->row.shape[axis]);
    return rc_builder_format(builder, "[%s]", axes);
}

const char *rc_range_text(rc_builder *builder, int64_t start, int64_t stop) {
    return rc_builder_copy(builder, rc_columns_text(start, stop).text);
}

const char *rc_stream_type_text(const rc_profile *stream) {
    return stream->kind == RC_STREAM_TABLE     ? "table"
           : stream->kind == RC_STREAM_ENCODED ? stream->codec->name
           : stream->kind == RC_STREAM_OTHER   ? "other"
                                               : rc_dtype_name(stream->row.dtype);
}

int64_t rc_epoch_unit(double stamp) {
    /* From 2001 to 2096. */
    for (int64_t unit = 1; unit <= 1000000000; unit *= 1000)
        if (stamp >= 1e9 * (double)unit && stamp <= 4e9 * (double)unit)
            return unit;
    return 0;
}

static double mean_step(const rc_profile *clock) {
    return clock->clock.steps ? clock->clock.span / (double)clock->clock.steps : 0;
}

rc_unit_hint rc_clock_unit(const rc_profile *clock) {
    int64_t named = rc_name_unit(clock->path), epoch = rc_epoch_unit(clock->clock.largest);
    bool is_float = rc_dtype_is_float(clock->row.dtype);
    /* A clock that starts near 0 is no date, however large it grows. */
    if (mean_step(clock) * clock->most_rows > clock->clock.largest / 100)
        epoch = 0;
    rc_unit_hint unit = {0, "UNIT", "nothing states its unit", false};
    if (named)
        unit = (rc_unit_hint){named, NULL, "by its name", !epoch || epoch == named};
    else if (epoch)
        unit = (rc_unit_hint){epoch, NULL, "as a time since 1970", is_float && epoch == 1};
    else if (is_float)
        unit = (rc_unit_hint){1, NULL, "the default for floats", mean_step(clock) < 0.5};
    if (unit.per_second)
        unit.name = rc_time_unit_name(unit.per_second);
    return unit;
}

const char *rc_clock_span_text(rc_builder *builder, const rc_profile *clock, double ticks) {
    int64_t per_second = rc_clock_unit(clock).per_second;
    return per_second ? rc_builder_format(builder, "%.4g s", ticks / (double)per_second)
                      : rc_builder_format(builder, "%.4g ticks", ticks);
}

double rc_clock_hz(const rc_profile *clock) {
    return clock->clock.steps ? (double)rc_clock_unit(clock).per_second / mean_step(clock) : 0;
}

const char *rc_clock_rate_text(rc_builder *builder, const rc_profile *clock) {
    double per_second = (double)rc_clock_unit(clock).per_second;
    const rc_clock_profile *steps = &clock->clock;
    if (steps->steps == 0)
        return "no usable steps";
    if (per_second == 0)
        return rc_builder_format(builder, "steps of %s",
                                 rc_clock_span_text(builder, clock, mean_step(clock)));
    if (steps->longest_step > 1.05 * steps->shortest_step)
        return rc_builder_format(builder, "%.4g to %.4g Hz", per_second / steps->longest_step,
                                 per_second / steps->shortest_step);
    return rc_builder_format(builder, "%.4g Hz", rc_clock_hz(clock));
}
