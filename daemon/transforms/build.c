#include "daemon/transforms/build.h"

#include "daemon/base/text.h"
#include "daemon/dataset/rules/evidence.h"
#include "daemon/transforms/channels.h"
#include "daemon/transforms/relative.h"
#include "daemon/transforms/spans.h"

#include <math.h>
#include <string.h>

static const rc_row_type *row_of(const rc_transform_plan *plan, int32_t stream) {
    return &plan->example->streams[stream].view.row;
}

static const rc_stream_spec *spec_of(rc_spec_context context, const rc_transform_plan *plan,
                                     int32_t stream) {
    return &context.spec->items[plan->example->item].streams[stream];
}

/* The row as its lines have it: a matrix is one line if any entry of `data` declares it so. */
static rc_row_type folded_row(rc_spec_context context, const rc_transform_plan *plan,
                              int32_t stream) {
    rc_row_type row = *row_of(plan, stream);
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

static bool fail_lines(rc_spec_context context, const rc_transform_plan *plan, int32_t part) {
    const rc_output_spec *output = plan->output;
    int32_t one = output->from[0], other = rc_output_stream(output, part);
    const rc_row_type *first = row_of(plan, one), *row = row_of(plan, other);
    bool folded = folded_row(context, plan, one).rank != first->rank ||
                  folded_row(context, plan, other).rank != row->rank;
    return rc_spec_fail(
        context.spec, output->line, context.error,
        "%s cannot %s '%s', with rows of %s, and '%s', with rows of %s%s", plan->title,
        part < output->from_count ? "join" : "relate", spec_of(context, plan, one)->name,
        rc_shape_text(first->shape, first->rank).text, spec_of(context, plan, other)->name,
        rc_shape_text(row->shape, row->rank).text,
        folded ? "; a declared matrix counts as one axis, so give both streams their kinds" : "");
}

static bool check_part_count(rc_spec_context context, const rc_transform_plan *plan) {
    const rc_output_spec *output = plan->output;
    int32_t count = rc_output_part_count(output);
    bool has_spans = false;
    for (int32_t part = 0; part < count; part++)
        has_spans |= rc_stream_has_spans(&plan->example->streams[rc_output_stream(output, part)]);
    int32_t most = has_spans ? RC_MAX_PARTS_WITH_SPANS : RC_MAX_STAGED_PARTS;
    return count <= most ||
           rc_spec_fail(context.spec, output->line, context.error,
                        "%s reads over %d streams, the most for %s", plan->title, most,
                        has_spans ? "increments and means" : "kinds, stages and statistics");
}

/* All parts have the lines of the first. */
static bool measure_parts(rc_spec_context context, rc_transform_plan *plan) {
    const rc_output_spec *output = plan->output;
    rc_row_type first = folded_row(context, plan, output->from[0]);
    int32_t count = rc_output_part_count(output);
    int32_t *columns = rc_arena_array(context.arena, (size_t)count, sizeof *columns);
    if (!columns)
        return rc_fail_memory(context.error);
    for (int32_t part = 0; part < count; part++) {
        rc_row_type row = folded_row(context, plan, rc_output_stream(output, part));
        if (leading_axes(&row) != leading_axes(&first) ||
            memcmp(row.shape, first.shape, leading_axes(&row) * sizeof *row.shape) != 0)
            return fail_lines(context, plan, part);
        columns[part] = (int32_t)rc_row_last_axis(&row);
    }
    plan->lines = (int32_t)(first.elements / columns[0]);
    plan->program.part_columns = columns;
    plan->program.part_count = count;
    return true;
}

static bool fail_too_wide(rc_spec_context context, const rc_transform_plan *plan) {
    return rc_spec_fail(context.spec, plan->output->line, context.error,
                        "a row of %s has over 2^31 elements", plan->title);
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
static bool join(rc_spec_context context, const rc_transform_plan *plan, int32_t first,
                 const int32_t *list, int32_t count, rc_joined_row *line) {
    int64_t columns = 0;
    for (int32_t i = 0; i < count; i++)
        columns += plan->program.part_columns[first + (list ? list[i] : i)];
    if (!check_width(context, plan->output->line, plan->title, columns))
        return false;
    /* A rotation can grow to three times its columns. */
    if (columns * plan->lines > INT32_MAX / 3)
        return fail_too_wide(context, plan);
    *line =
        (rc_joined_row){rc_arena_array(context.arena, (size_t)columns, sizeof *line->columns), 0};
    if (!line->columns)
        return rc_fail_memory(context.error);
    for (int32_t i = 0; i < count; i++) {
        int32_t part = list ? list[i] : i, stream = rc_output_stream(plan->output, first + part);
        rc_joined_row_part own = {spec_of(context, plan, stream), row_of(plan, stream),
                                  plan->example->streams[stream].kinds,
                                  plan->program.part_columns[first + part], part};
        if (!rc_joined_row_add(context, line, own))
            return false;
    }
    return true;
}

static bool is_declared_rotation(rc_column column) {
    return column.is_declared && rc_kind_is_rotation(column.source.kind);
}

static bool check_rotation(rc_spec_context context, const rc_transform_plan *plan) {
    const rc_output_spec *output = plan->output;
    bool found = !output->stages.rotation;
    for (int32_t i = 0; output->stages.rotation && i < plan->from.count; i++) {
        rc_column column = plan->from.columns[i];
        if (column.is_declared && column.source.kind == RC_KIND_QUAT)
            return rc_fail_unordered(context, output->line, "rotation",
                                     spec_of(context, plan, output->from[column.source.part]),
                                     column.source);
        found |= is_declared_rotation(column);
    }
    return found ||
           rc_spec_fail(context.spec, output->line, context.error,
                        "%s has no declared rotation to rewrite; say which columns hold one "
                        "with its stream's kinds, such as {\"3:7\": quat_xyzw}",
                        plan->title);
}

/* Gives each column a column op, of which only those at a number or a rotation's start will count.
 */
static bool list_ops(rc_spec_context context, rc_joined_row line, rc_kind rotation,
                     rc_column_op **unordered, rc_program *program) {
    *unordered = rc_arena_array(context.arena, (size_t)line.count, sizeof **unordered);
    if (!*unordered)
        return rc_fail_memory(context.error);
    for (int32_t i = 0; i < line.count; i++) {
        rc_source own = line.columns[i].source;
        bool rewritten = rotation && is_declared_rotation(line.columns[i]);
        (*unordered)[i] = (rc_column_op){.own = own,
                                         .column = program->columns,
                                         .kind = rewritten ? (uint8_t)rotation : own.kind,
                                         .computed = rewritten};
        program->columns +=
            line.columns[i].position == 0 ? rc_column_op_columns(program, &(*unordered)[i]) : 0;
    }
    return true;
}

static bool relate(rc_spec_context context, rc_transform_plan *plan, rc_column_op *unordered) {
    const rc_output_spec *output = plan->output;
    const rc_stages_spec *stages = &output->stages;
    plan->relations =
        rc_arena_array(context.arena, (size_t)stages->relative_count, sizeof *plan->relations);
    if (!plan->relations)
        return rc_fail_memory(context.error);
    for (int32_t i = 0; i < stages->relative_count; i++) {
        const rc_relative_spec *entry = &stages->relative[i];
        if (!join(context, plan, output->from_count, entry->to, entry->to_count,
                  &plan->relations[i].to) ||
            !rc_relate_column_ops(context, plan, i, unordered))
            return false;
    }
    return true;
}

/* Each pose's matrix or four column ops in a row, then the other rotations, then the numbers. */
static bool order_ops(rc_spec_context context, const rc_transform_plan *plan,
                      const rc_column_op *unordered, rc_program *program) {
    rc_joined_row line = plan->from;
    rc_column_op *ops = rc_arena_array(context.arena, (size_t)line.count, sizeof *ops);
    if (!ops)
        return rc_fail_memory(context.error);
    program->ops = ops;
    for (int32_t i = 0; plan->relations && i < plan->output->stages.relative_count; i++) {
        const rc_relation *relation = &plan->relations[i];
        for (int32_t j = 0; j < relation->column_count; j++) {
            int32_t column = relation->columns[j];
            if (line.columns[column].position == 0 && unordered[column].relative == RC_RELATIVE_SE3)
                ops[program->op_count++] = unordered[column];
        }
    }
    for (int turns = 1; turns >= 0; turns--) {
        program->turn_count = program->op_count;
        for (int32_t i = 0; i < line.count; i++)
            if (line.columns[i].position == 0 && unordered[i].relative != RC_RELATIVE_SE3 &&
                rc_kind_is_rotation(unordered[i].kind) == turns)
                ops[program->op_count++] = unordered[i];
    }
    return true;
}

static bool shape_row(rc_spec_context context, rc_transform_plan *plan) {
    const rc_output_spec *output = plan->output;
    int32_t columns = plan->program.columns, pad_to = output->stages.pad_to;
    if (pad_to && pad_to < columns)
        return rc_spec_fail(context.spec, output->line, context.error,
                            "%s has %d columns, more than its pad_to of %d", plan->title, columns,
                            pad_to);
    rc_row_type *row = &plan->row;
    *row = folded_row(context, plan, output->from[0]);
    bool is_folded = row->rank < row_of(plan, output->from[0])->rank;
    row->rank += row->rank == 0 && (output->from_list || pad_to);
    if (row->rank > 0)
        row->shape[row->rank - 1] = pad_to ? pad_to : columns;
    row->elements = (int64_t)plan->lines * rc_row_last_axis(row);
    bool keeps_axes = is_folded && output->from_count == 1 && !pad_to && !output->stages.rotation;
    plan->tensor_row = keeps_axes ? *row_of(plan, output->from[0]) : *row;
    return row->elements <= INT32_MAX || fail_too_wide(context, plan);
}

static bool assign_normalize(rc_spec_context context, rc_transform_plan *plan) {
    const rc_stages_spec *stages = &plan->output->stages;
    int32_t width = plan->program.columns;
    if (stages->normalize_count == 0)
        return true;
    plan->normalize = rc_arena_array(context.arena, (size_t)width, sizeof(rc_normalize_spec *));
    rc_channels channels = rc_output_channels(plan->output, plan->example);
    if (channels.count > 1) {
        plan->program.plane_lines = channels.plane_lines;
        plan->program.planes = plan->lines / channels.plane_lines;
    }
    int32_t scale_count = rc_program_scale_count(&plan->program);
    plan->program.scales = plan->scales =
        rc_arena_array(context.arena, (size_t)scale_count, sizeof(rc_scale));
    if (!plan->normalize || !plan->scales)
        return rc_fail_memory(context.error);
    for (int32_t i = 0; i < scale_count; i++)
        plan->scales[i].centre = NAN;
    for (int32_t i = 0; i < stages->normalize_count; i++) {
        const rc_normalize_spec *entry = &stages->normalize[i];
        const int32_t *columns;
        int32_t count;
        if (!rc_columns_list(context, entry->columns, width, plan->title, &columns, &count))
            return false;
        for (const int32_t *column = columns; column < columns + count; column++) {
            if (plan->normalize[*column])
                return rc_spec_fail(context.spec, entry->line, context.error,
                                    "column %d of %s is normalised twice", *column, plan->title);
            plan->normalize[*column] = entry;
        }
    }
    return true;
}

bool rc_transform_plan_build(rc_spec_context context, const rc_output_spec *output,
                             const rc_episode *example, rc_transform_plan *plan) {
    *plan = (rc_transform_plan){.output = output, .example = example};
    plan->title = context.spec->item_count == 1
                      ? rc_arena_format(context.arena, "'%s'", output->name)
                      : rc_arena_format(context.arena, "'%s' of %s", output->name,
                                        context.spec->items[example->item].path);
    if (!plan->title)
        return rc_fail_memory(context.error);
    rc_column_op *unordered;
    return check_part_count(context, plan) && measure_parts(context, plan) &&
           join(context, plan, 0, NULL, output->from_count, &plan->from) &&
           list_ops(context, plan->from, output->stages.rotation, &unordered, &plan->program) &&
           relate(context, plan, unordered) &&
           order_ops(context, plan, unordered, &plan->program) && check_rotation(context, plan) &&
           shape_row(context, plan) && assign_normalize(context, plan);
}

bool rc_kinds_program(rc_spec_context context, const rc_stream_spec *stream, const rc_row_type *row,
                      rc_program *program) {
    int64_t width = rc_kinds_width(stream->kinds, row);
    if (!check_width(context, stream->line, stream->name, width))
        return false;
    int32_t *columns = rc_arena_array(context.arena, 1, sizeof *columns);
    rc_transform_plan plan = {.from.columns =
                                  rc_arena_array(context.arena, (size_t)width, sizeof(rc_column))};
    if (!columns || !plan.from.columns)
        return rc_fail_memory(context.error);
    *columns = (int32_t)width;
    *program = (rc_program){.part_columns = columns, .part_count = 1};
    rc_column_op *unordered;
    return rc_joined_row_add(context, &plan.from,
                             (rc_joined_row_part){stream, row, stream->kinds, *columns, 0}) &&
           list_ops(context, plan.from, RC_KIND_PLAIN, &unordered, program) &&
           order_ops(context, &plan, unordered, program);
}
