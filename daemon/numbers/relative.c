#include "daemon/numbers/relative.h"

#include <string.h>

static bool choose_columns(rc_spec_context context, const rc_design *design,
                           const rc_relative_spec *entry, rc_relation *relation) {
    const char *to_title = rc_arena_format(context.arena, "the `to` of %s", design->title);
    if (!to_title)
        return rc_fail_memory(context.error);
    const int32_t *of_base;
    int32_t base_count;
    if (!rc_columns_list(context, entry->columns, design->from.count, design->title,
                         &relation->columns, &relation->column_count) ||
        !rc_columns_list(context, entry->columns, relation->to.count, to_title, &of_base,
                         &base_count))
        return false;
    return (base_count == relation->column_count &&
            memcmp(of_base, relation->columns, base_count * sizeof *of_base) == 0) ||
           rc_spec_fail(context.spec, entry->line, context.error,
                        "%s has %d columns and its `to` has %d; choose those that both have, "
                        "counted from the first, as in columns: \"0:3\"",
                        design->title, design->from.count, relation->to.count);
}

static bool is_bare(rc_column column) {
    return column.source.kind <= RC_KIND_DISCRETE;
}

/* Rotations of any two kinds can be related, but a rotation or an angle not with a bare number. */
static bool are_alike(rc_column own, rc_column base) {
    if (rc_kind_is_rotation(own.source.kind))
        return rc_kind_is_rotation(base.source.kind) && own.place == base.place &&
               rc_kind_columns(own.source.kind) == rc_kind_columns(base.source.kind);
    return is_bare(own) ? is_bare(base) : own.source.kind == base.source.kind;
}

/* Whether the list has a number at `at`, or the whole of a rotation in order. */
static bool is_whole(rc_line line, const rc_relation *relation, int32_t at) {
    int32_t first = relation->columns[at], size = rc_kind_columns(line.columns[first].source.kind);
    bool whole = line.columns[first].place == 0 && at + size <= relation->column_count;
    for (int32_t i = 1; whole && i < size; i++)
        whole = relation->columns[at + i] == first + i;
    return whole;
}

static bool fail_pose(rc_spec_context context, const rc_design *design,
                      const rc_relative_spec *entry) {
    return rc_spec_fail(context.spec, entry->line, context.error,
                        "se3 takes three position columns and the declared rotation after them, "
                        "and the columns of %s are not that; declare the rotation with its "
                        "stream's kinds, such as {\"3:7\": quat_xyzw}, and choose the pose with "
                        "columns",
                        design->title);
}

bool rc_relate_cells(rc_spec_context context, rc_design *design, int32_t entry, rc_cell *drafts) {
    const rc_relative_spec *spec = &design->output->stages.relative[entry];
    rc_relation *relation = &design->relations[entry];
    if (!choose_columns(context, design, spec, relation))
        return false;
    bool se3 = spec->mode == RC_RELATIVE_SE3;
    int cells = 0;
    for (int32_t at = 0; at < relation->column_count; cells++) {
        int32_t column = relation->columns[at];
        rc_column own = design->from.columns[column], base = relation->to.columns[column];
        rc_cell *cell = &drafts[column];
        if (!is_whole(design->from, relation, at))
            return rc_spec_fail(context.spec, spec->line, context.error,
                                "these columns take only part of the %s that starts at column %d "
                                "of %s",
                                rc_kind_names[own.source.kind], column - own.place, design->title);
        if (se3 && !(cells % 4 == 3 ? rc_kind_is_rotation(own.source.kind) : is_bare(own)))
            return fail_pose(context, design, spec);
        if (!are_alike(own, base))
            return rc_spec_fail(context.spec, spec->line, context.error,
                                "column %d of %s is %s, but in its `to` it is %s%s; give both "
                                "streams their kinds",
                                column, design->title, rc_kind_names[own.source.kind],
                                base.place ? "the middle of a " : "",
                                rc_kind_names[base.source.kind]);
        if (cell->relative)
            return rc_spec_fail(context.spec, spec->line, context.error,
                                "column %d of %s is made relative twice", column, design->title);
        cell->base = base.source;
        cell->relative = (uint8_t)spec->mode;
        cell->axis = se3 ? (uint8_t)(cells % 4) : 0;
        cell->computed = true;
        at += rc_kind_columns(own.source.kind);
    }
    return !se3 || cells % 4 == 0 || fail_pose(context, design, spec);
}
