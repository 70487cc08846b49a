#include "daemon/transforms/plan.h"

#include "daemon/base/text.h"
#include "daemon/dataset/rules/evidence.h"
#include "daemon/statistics/channels.h"
#include "daemon/transforms/relative.h"
#include "daemon/transforms/spans.h"

#include <math.h>
#include <string.h>

static const rc_row_type *row_of(const rc_transform_plan *design, int32_t stream) {
    return &design->example->streams[stream].view.row;
}

static const rc_stream_spec *spec_of(rc_spec_context context, const rc_transform_plan *design,
                                     int32_t stream) {
    return &context.spec->items[design->example->item].streams[stream];
}

/* The row as its lines have it: a matrix is one line if any entry of `data` declares it so. */
static rc_row_type folded_row(rc_spec_context context, const rc_transform_plan *design,
                              int32_t stream) {
    rc_row_type row = *row_of(design, stream);
    for (int32_t item = 0; row.rank > 1 && item < context.spec->item_count; item++) {
        int64_t width = rc_kinds_width(context.spec->items[item].streams[stream].kinds, &row);
        if (width != rc_row_last_axis(&row)) {
            row.rank--;
            row.shape[row.rank - 1] = width;
            break;
        }
    }
    return row;
}

static int leading_axes(const rc_row_type *row) {
    return row->rank > 0 ? row->rank - 1 : 0;
}

static bool fail_lines(rc_spec_context context, const rc_transform_plan *design, int32_t part) {
    const rc_output_spec *output = design->output;
    int32_t one = output->from[0], other = rc_output_stream(output, part);
    const rc_row_type *first = row_of(design, one), *row = row_of(design, other);
    bool folded = folded_row(context, design, one).rank != first->rank ||
                  folded_row(context, design, other).rank != row->rank;
    return rc_spec_fail(
        context.spec, output->line, context.error,
        "%s cannot %s '%s', with rows of %s, and '%s', with rows of %s%s", design->title,
        part < output->from_count ? "join" : "relate", spec_of(context, design, one)->name,
        rc_shape_text(first->shape, first->rank).text, spec_of(context, design, other)->name,
        rc_shape_text(row->shape, row->rank).text,
        folded ? "; a declared matrix counts as one axis, so give both streams their kinds" : "");
}

static bool check_part_count(rc_spec_context context, const rc_transform_plan *design) {
    const rc_output_spec *output = design->output;
    int32_t count = rc_output_part_count(output);
    bool has_spans = false;
    for (int32_t part = 0; part < count; part++)
        has_spans |= rc_stream_has_spans(&design->example->streams[rc_output_stream(output, part)]);
    int32_t most = has_spans ? RC_MAX_PARTS_WITH_SPANS : RC_MAX_STAGED_PARTS;
    return count <= most ||
           rc_spec_fail(context.spec, output->line, context.error,
                        "%s reads over %d streams, the most for %s", design->title, most,
                        has_spans ? "increments and means" : "kinds, stages and statistics");
}

/* All parts have the lines of the first. */
static bool measure_parts(rc_spec_context context, rc_transform_plan *design) {
    const rc_output_spec *output = design->output;
    rc_row_type first = folded_row(context, design, output->from[0]);
    int32_t count = rc_output_part_count(output);
    int32_t *columns = rc_arena_array(context.arena, (size_t)count, sizeof *columns);
    if (!columns)
        return rc_fail_memory(context.error);
    for (int32_t part = 0; part < count; part++) {
        rc_row_type row = folded_row(context, design, rc_output_stream(output, part));
        if (leading_axes(&row) != leading_axes(&first) ||
            memcmp(row.shape, first.shape, leading_axes(&row) * sizeof *row.shape) != 0)
            return fail_lines(context, design, part);
        columns[part] = (int32_t)rc_row_last_axis(&row);
    }
    design->lines = (int32_t)(first.elements / columns[0]);
    design->form.part_columns = columns;
    design->form.part_count = count;
    return true;
}

static bool fail_too_wide(rc_spec_context context, const rc_transform_plan *design) {
    return rc_spec_fail(context.spec, design->output->line, context.error,
                        "a row of %s has over 2^31 elements", design->title);
}

static bool check_width(rc_spec_context context, int line, const char *what, int64_t columns) {
    if (columns > RC_MAX_COLUMNS)
        return rc_spec_fail(context.spec, line, context.error,
                            "%s has over %d columns, the most for kinds, stages and statistics",
                            what, RC_MAX_COLUMNS);
    return context.arena->bytes <= RC_MAX_TRANSFORM_BYTES ||
           rc_spec_fail(context.spec, line, context.error,
                        "with %s, the stages of all outputs and entries of data would take more "
                        "than %s to describe",
                        what, rc_size_text(RC_MAX_TRANSFORM_BYTES).text);
}

/* Joins `count` parts: those that `list` counts from `first`, or without a list those from 0. */
static bool join(rc_spec_context context, const rc_transform_plan *design, int32_t first,
                 const int32_t *list, int32_t count, rc_joined_row *line) {
    int64_t columns = 0;
    for (int32_t i = 0; i < count; i++)
        columns += design->form.part_columns[first + (list ? list[i] : i)];
    if (!check_width(context, design->output->line, design->title, columns))
        return false;
    /* A rotation can grow to three times its columns. */
    if (columns * design->lines > INT32_MAX / 3)
        return fail_too_wide(context, design);
    *line =
        (rc_joined_row){rc_arena_array(context.arena, (size_t)columns, sizeof *line->columns), 0};
    if (!line->columns)
        return rc_fail_memory(context.error);
    for (int32_t i = 0; i < count; i++) {
        int32_t part = list ? list[i] : i, stream = rc_output_stream(design->output, first + part);
        rc_joined_row_part own = {spec_of(context, design, stream), row_of(design, stream),
                                  design->example->streams[stream].kinds,
                                  design->form.part_columns[first + part], part};
        if (!rc_joined_row_add(context, line, own))
            return false;
    }
    return true;
}

static bool is_declared_rotation(rc_column column) {
    return column.is_declared && rc_kind_is_rotation(column.source.kind);
}

static bool check_rotation(rc_spec_context context, const rc_transform_plan *design) {
    const rc_output_spec *output = design->output;
    bool found = !output->stages.rotation;
    for (int32_t i = 0; output->stages.rotation && i < design->from.count; i++) {
        rc_column column = design->from.columns[i];
        if (column.is_declared && column.source.kind == RC_KIND_QUAT)
            return rc_fail_unordered(context, output->line, "rotation",
                                     spec_of(context, design, output->from[column.source.part]),
                                     column.source);
        found |= is_declared_rotation(column);
    }
    return found ||
           rc_spec_fail(context.spec, output->line, context.error,
                        "%s has no declared rotation to rewrite; say which columns hold one "
                        "with its stream's kinds, such as {\"3:7\": quat_xyzw}",
                        design->title);
}

/* Gives each column a cell, of which only those at a number or a rotation's start will count. */
static bool draft_cells(rc_spec_context context, rc_joined_row line, rc_kind rotation,
                        rc_column_op **drafts, rc_program *form) {
    *drafts = rc_arena_array(context.arena, (size_t)line.count, sizeof **drafts);
    if (!*drafts)
        return rc_fail_memory(context.error);
    for (int32_t i = 0; i < line.count; i++) {
        rc_source own = line.columns[i].source;
        bool rewritten = rotation && is_declared_rotation(line.columns[i]);
        (*drafts)[i] = (rc_column_op){.own = own,
                                      .column = form->columns,
                                      .kind = rewritten ? (uint8_t)rotation : own.kind,
                                      .computed = rewritten};
        form->columns += line.columns[i].place == 0 ? rc_column_op_columns(form, &(*drafts)[i]) : 0;
    }
    return true;
}

static bool relate(rc_spec_context context, rc_transform_plan *design, rc_column_op *drafts) {
    const rc_output_spec *output = design->output;
    const rc_stages_spec *stages = &output->stages;
    design->relations =
        rc_arena_array(context.arena, (size_t)stages->relative_count, sizeof *design->relations);
    if (!design->relations)
        return rc_fail_memory(context.error);
    for (int32_t i = 0; i < stages->relative_count; i++) {
        const rc_relative_spec *entry = &stages->relative[i];
        if (!join(context, design, output->from_count, entry->to, entry->to_count,
                  &design->relations[i].to) ||
            !rc_relate_column_ops(context, design, i, drafts))
            return false;
    }
    return true;
}

/* Each pose's matrix or four cells in a row, then the other rotations, then the numbers. */
static bool order_cells(rc_spec_context context, const rc_transform_plan *design,
                        const rc_column_op *drafts, rc_program *form) {
    rc_joined_row line = design->from;
    rc_column_op *cells = rc_arena_array(context.arena, (size_t)line.count, sizeof *cells);
    if (!cells)
        return rc_fail_memory(context.error);
    form->cells = cells;
    for (int32_t i = 0; design->relations && i < design->output->stages.relative_count; i++) {
        const rc_relation *relation = &design->relations[i];
        for (int32_t j = 0; j < relation->column_count; j++) {
            int32_t column = relation->columns[j];
            if (line.columns[column].place == 0 && drafts[column].relative == RC_RELATIVE_SE3)
                cells[form->cell_count++] = drafts[column];
        }
    }
    for (int turns = 1; turns >= 0; turns--) {
        form->turn_count = form->cell_count;
        for (int32_t i = 0; i < line.count; i++)
            if (line.columns[i].place == 0 && drafts[i].relative != RC_RELATIVE_SE3 &&
                rc_kind_is_rotation(drafts[i].kind) == turns)
                cells[form->cell_count++] = drafts[i];
    }
    return true;
}

static bool shape_row(rc_spec_context context, rc_transform_plan *design) {
    const rc_output_spec *output = design->output;
    int32_t columns = design->form.columns, pad_to = output->stages.pad_to;
    if (pad_to && pad_to < columns)
        return rc_spec_fail(context.spec, output->line, context.error,
                            "%s has %d columns, more than its pad_to of %d", design->title, columns,
                            pad_to);
    rc_row_type *row = &design->row;
    *row = folded_row(context, design, output->from[0]);
    bool is_folded = row->rank < row_of(design, output->from[0])->rank;
    row->rank += row->rank == 0 && (output->from_list || pad_to);
    if (row->rank > 0)
        row->shape[row->rank - 1] = pad_to ? pad_to : columns;
    row->elements = (int64_t)design->lines * rc_row_last_axis(row);
    bool keeps_axes = is_folded && output->from_count == 1 && !pad_to && !output->stages.rotation;
    design->tensor_row = keeps_axes ? *row_of(design, output->from[0]) : *row;
    return row->elements <= INT32_MAX || fail_too_wide(context, design);
}

static bool assign_normalize(rc_spec_context context, rc_transform_plan *design) {
    const rc_stages_spec *stages = &design->output->stages;
    int32_t width = design->form.columns;
    if (stages->normalize_count == 0)
        return true;
    design->normalize = rc_arena_array(context.arena, (size_t)width, sizeof(rc_normalize_spec *));
    rc_channels channels = rc_output_channels(design->output, design->example);
    if (channels.count > 1) {
        design->form.plane_lines = channels.plane_lines;
        design->form.planes = design->lines / channels.plane_lines;
    }
    int32_t scale_count = rc_program_scale_count(&design->form);
    design->form.scales = design->scales =
        rc_arena_array(context.arena, (size_t)scale_count, sizeof(rc_scale));
    if (!design->normalize || !design->scales)
        return rc_fail_memory(context.error);
    for (int32_t i = 0; i < scale_count; i++)
        design->scales[i].centre = NAN;
    for (int32_t i = 0; i < stages->normalize_count; i++) {
        const rc_normalize_spec *entry = &stages->normalize[i];
        const int32_t *columns;
        int32_t count;
        if (!rc_columns_list(context, entry->columns, width, design->title, &columns, &count))
            return false;
        for (const int32_t *column = columns; column < columns + count; column++) {
            if (design->normalize[*column])
                return rc_spec_fail(context.spec, entry->line, context.error,
                                    "column %d of %s is normalised twice", *column, design->title);
            design->normalize[*column] = entry;
        }
    }
    return true;
}

bool rc_transform_plan_build(rc_spec_context context, const rc_output_spec *output,
                             const rc_episode *example, rc_transform_plan *design) {
    *design = (rc_transform_plan){.output = output, .example = example};
    design->title = context.spec->item_count == 1
                        ? rc_arena_format(context.arena, "'%s'", output->name)
                        : rc_arena_format(context.arena, "'%s' of %s", output->name,
                                          context.spec->items[example->item].path);
    if (!design->title)
        return rc_fail_memory(context.error);
    rc_column_op *drafts;
    return check_part_count(context, design) && measure_parts(context, design) &&
           join(context, design, 0, NULL, output->from_count, &design->from) &&
           draft_cells(context, design->from, output->stages.rotation, &drafts, &design->form) &&
           relate(context, design, drafts) && order_cells(context, design, drafts, &design->form) &&
           check_rotation(context, design) && shape_row(context, design) &&
           assign_normalize(context, design);
}

bool rc_kinds_program(rc_spec_context context, const rc_stream_spec *stream, const rc_row_type *row,
                      rc_program *form) {
    int64_t width = rc_kinds_width(stream->kinds, row);
    if (!check_width(context, stream->line, stream->name, width))
        return false;
    int32_t *columns = rc_arena_array(context.arena, 1, sizeof *columns);
    rc_transform_plan design = {
        .from.columns = rc_arena_array(context.arena, (size_t)width, sizeof(rc_column))};
    if (!columns || !design.from.columns)
        return rc_fail_memory(context.error);
    *columns = (int32_t)width;
    *form = (rc_program){.part_columns = columns, .part_count = 1};
    rc_column_op *drafts;
    return rc_joined_row_add(context, &design.from,
                             (rc_joined_row_part){stream, row, stream->kinds, *columns, 0}) &&
           draft_cells(context, design.from, RC_KIND_PLAIN, &drafts, form) &&
           order_cells(context, &design, drafts, form);
}
