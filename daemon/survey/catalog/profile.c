#include "daemon/survey/catalog/profile.h"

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

bool rc_profile_same_form(const rc_profile *a, const rc_profile *b) {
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
    rc_sighting_add(builder, &total->present, &more->present);
    for (int i = 0; i < 3; i++)
        rc_sighting_add(builder, &total->offsets[i], &more->offsets[i]);
    for (int i = 0; i < RC_SYMPTOM_COUNT; i++)
        rc_sighting_add(builder, &total->sightings[i], &more->sightings[i]);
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

void rc_profile_judge(rc_builder *builder, rc_profile *profile) {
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
