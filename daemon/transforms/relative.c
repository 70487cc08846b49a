#include "daemon/transforms/relative.h"

#include <string.h>

static bool choose_columns(rc_spec_context context, const rc_transform_plan *plan,
                           const rc_relative_spec *entry, rc_relation *relation) {
    const char *to_title = rc_arena_format(context.arena, "the `to` of %s", plan->title);
    if (!to_title)
        return rc_fail_memory(context.error);
    const int32_t *of_base;
    int32_t base_count;
    if (!rc_columns_list(context, entry->columns, plan->from.count, plan->title, &relation->columns,
                         &relation->column_count) ||
        !rc_columns_list(context, entry->columns, relation->to.count, to_title, &of_base,
                         &base_count))
        return false;
    return (base_count == relation->column_count &&
            memcmp(of_base, relation->columns, base_count * sizeof *of_base) == 0) ||
           rc_spec_fail(context.spec, entry->line, context.error,
                        "%s has %d columns and its `to` has %d; choose those that both have, "
                        "counted from the first, as in columns: \"0:3\"",
                        plan->title, plan->from.count, relation->to.count);
}

static bool is_bare(rc_column column) {
    return column.source.kind < RC_KIND_ANGLE;
}

bool rc_fail_unordered(rc_spec_context context, int line, const char *stage,
                       const rc_stream_spec *stream, rc_source source) {
    return rc_spec_fail(context.spec, line, context.error,
                        "`%s` needs the order of the quaternion in '%s'; declare its columns "
                        "\"%d:%d\" as quat_xyzw or quat_wxyz, in place of quat",
                        stage, stream->name, source.column, source.column + 4);
}

static bool fail_undeclared(rc_spec_context context, const rc_transform_plan *plan, int32_t stream,
                            rc_source source) {
    const rc_array *array = &plan->example->streams[stream].view.array;
    const char *name = context.spec->items[plan->example->item].streams[stream].name;
    bool is_quat = source.kind == RC_KIND_QUAT;
    int32_t stop = source.column + rc_kind_columns(source.kind);
    return rc_doubt_fail(
        RC_DOUBT_UNDECLARED_ROTATION, name, context.error,
        "%s: %s: columns %d:%d of '%s' look like %s, and %s would subtract them as "
        "plain numbers; give the stream `kinds: {\"%d:%d\": %s}`%s",
        array->file->path, array->path, source.column, stop, name, rc_kind_names[source.kind],
        plan->title, source.column, stop, rc_kind_names[is_quat ? RC_KIND_QUAT_XYZW : source.kind],
        is_quat ? ", or quat_wxyz if w comes first" : "");
}

/* With their column ops, unless `unordered` is NULL. */
static void make_plain(rc_joined_row line, int32_t column, rc_column_op *unordered) {
    int32_t first = column - line.columns[column].position, end = first + 1;
    while (end < line.count && line.columns[end].position > 0)
        end++;
    rc_source source = line.columns[first].source;
    for (int32_t i = first; i < end; i++, source.column++) {
        source.kind = RC_KIND_PLAIN;
        line.columns[i] = (rc_column){.source = source};
        if (unordered)
            unordered[i] =
                (rc_column_op){.own = source, .column = unordered[first].column + i - first};
    }
}

/* A rotation or an angle that is made relative must be declared, and a quaternion with its order.
 * `unordered` is NULL for the base's line. */
static bool settle_kinds(rc_spec_context context, const rc_transform_plan *plan, int32_t entry,
                         rc_joined_row line, rc_column_op *unordered) {
    const rc_output_spec *output = plan->output;
    const rc_relation *relation = &plan->relations[entry];
    for (int32_t i = 0; i < relation->column_count; i++) {
        rc_column column = line.columns[relation->columns[i]];
        int32_t stream =
            rc_output_stream(output, column.source.part + (unordered ? 0 : output->from_count));
        const rc_stream_spec *spec = &context.spec->items[plan->example->item].streams[stream];
        if (column.is_declared && column.source.kind == RC_KIND_QUAT)
            return rc_fail_unordered(context, output->stages.relative[entry].line, "relative", spec,
                                     column.source);
        if (column.is_declared || is_bare(column))
            continue;
        if (!rc_doubts_have(spec->accept, RC_DOUBT_UNDECLARED_ROTATION))
            return fail_undeclared(context, plan, stream, column.source);
        make_plain(line, relation->columns[i], unordered);
    }
    return true;
}

/* Rotations of any two kinds can be related, but a rotation or an angle not with a bare number. */
static bool are_alike(rc_column own, rc_column base) {
    if (rc_kind_is_rotation(own.source.kind))
        return rc_kind_is_rotation(base.source.kind) && own.position == base.position &&
               rc_kind_columns(own.source.kind) == rc_kind_columns(base.source.kind);
    return is_bare(own) ? is_bare(base) : own.source.kind == base.source.kind;
}

/* Whether the list has a number at `at`, or the whole of a rotation in order. */
static bool is_whole(rc_joined_row line, const rc_relation *relation, int32_t at) {
    int32_t first = relation->columns[at], size = rc_kind_columns(line.columns[first].source.kind);
    bool whole = line.columns[first].position == 0 && at + size <= relation->column_count;
    for (int32_t i = 1; whole && i < size; i++)
        whole = relation->columns[at + i] == first + i;
    return whole;
}

/* Whether it can be column op `axis` of a pose, or with a matrix all four. */
static bool suits_pose(rc_column column, int axis) {
    if (column.source.kind == RC_KIND_POSE_MATRIX)
        return axis == 0;
    return axis == 3 ? rc_kind_is_rotation(column.source.kind) : is_bare(column);
}

static bool fail_pose(rc_spec_context context, const rc_transform_plan *plan,
                      const rc_relative_spec *entry) {
    return rc_spec_fail(
        context.spec, entry->line, context.error,
        "se3 takes three position columns and the declared rotation after them, "
        "or a pose_matrix, and the columns of %s are not that; declare the rotation with its "
        "stream's kinds, such as {\"3:7\": quat_xyzw}, and choose the pose with "
        "columns",
        plan->title);
}

bool rc_relate_column_ops(rc_spec_context context, rc_transform_plan *plan, int32_t entry,
                          rc_column_op *unordered) {
    const rc_relative_spec *spec = &plan->output->stages.relative[entry];
    rc_relation *relation = &plan->relations[entry];
    if (!choose_columns(context, plan, spec, relation) ||
        !settle_kinds(context, plan, entry, plan->from, unordered) ||
        !settle_kinds(context, plan, entry, relation->to, NULL))
        return false;
    bool se3 = spec->mode == RC_RELATIVE_SE3;
    int ops = 0;
    for (int32_t at = 0; at < relation->column_count;) {
        int32_t column = relation->columns[at];
        rc_column own = plan->from.columns[column], base = relation->to.columns[column];
        rc_column_op *op = &unordered[column];
        if (!is_whole(plan->from, relation, at))
            return rc_spec_fail(context.spec, spec->line, context.error,
                                "these columns take only part of the %s that starts at column %d "
                                "of %s",
                                rc_kind_names[own.source.kind], column - own.position, plan->title);
        bool is_matrix = own.source.kind == RC_KIND_POSE_MATRIX;
        if (se3 && !suits_pose(own, ops % 4))
            return fail_pose(context, plan, spec);
        if (!are_alike(own, base))
            return rc_spec_fail(context.spec, spec->line, context.error,
                                "column %d of %s is %s, but in its `to` it is %s%s; give both "
                                "streams their kinds",
                                column, plan->title, rc_kind_names[own.source.kind],
                                base.position ? "the middle of a " : "",
                                rc_kind_names[base.source.kind]);
        if (op->relative)
            return rc_spec_fail(context.spec, spec->line, context.error,
                                "column %d of %s is made relative twice", column, plan->title);
        op->base = base.source;
        op->relative = (uint8_t)spec->mode;
        op->axis = se3 ? (uint8_t)(ops % 4) : 0;
        op->computed = true;
        at += rc_kind_columns(own.source.kind);
        ops += is_matrix ? 4 : 1;
    }
    return !se3 || ops % 4 == 0 || fail_pose(context, plan, spec);
}
