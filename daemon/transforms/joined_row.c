#include "daemon/transforms/joined_row.h"

#include "daemon/dataset/rules/evidence.h"

#include <inttypes.h>

static void set_kind(rc_column *columns, int64_t start, int64_t stop, const rc_kind_spec *entry) {
    for (int64_t i = start; i < stop; i++) {
        columns[i].position = (uint8_t)((i - start) % rc_kind_columns(entry->kind));
        columns[i].source.column -= columns[i].position;
        columns[i].source.kind = (uint8_t)entry->kind;
        columns[i].is_declared = !entry->is_recognised;
    }
}

static bool declare(rc_spec_context context, const rc_stream_spec *stream,
                    const rc_kind_spec *entry, rc_column *columns, int32_t width) {
    int64_t start, stop, size = rc_kind_columns(entry->kind);
    const char *kind = rc_kind_names[entry->kind];
    if (!rc_column_range_resolve(entry->columns, width, &start, &stop))
        return rc_spec_fail(context.spec, entry->line, context.error,
                            "'%s' has %d columns; those declared %s are none, or lie outside them",
                            stream->name, width, kind);
    if (size > 1 && stop - start != size)
        return rc_spec_fail(context.spec, entry->line, context.error,
                            "%s has %" PRId64 " columns, but %" PRId64 ":%" PRId64
                            " of '%s' are %" PRId64,
                            kind, size, start, stop, stream->name, stop - start);
    for (int64_t i = start; i < stop; i++)
        if (columns[i].is_declared)
            return rc_spec_fail(context.spec, entry->line, context.error,
                                "column %" PRId64 " of '%s' has two kinds", i, stream->name);
    set_kind(columns, start, stop, entry);
    return true;
}

/* The entry counts along `width` columns, of which the line may have just the first `present`. */
static void recognise(const rc_kind_spec *entry, rc_column *columns, int32_t width,
                      int32_t present) {
    int64_t start, stop;
    if (!rc_column_range_resolve(entry->columns, width, &start, &stop) ||
        (width > present && rc_kind_columns(entry->kind) != width))
        return;
    stop = stop < present ? stop : present;
    for (int64_t i = start; i < stop; i++)
        if (columns[i].is_declared)
            return;
    set_kind(columns, start, stop, entry);
}

bool rc_joined_row_add(rc_spec_context context, rc_joined_row *line, rc_joined_row_part part) {
    rc_column *columns = line->columns + line->count;
    line->count += part.columns;
    for (int32_t i = 0; i < part.columns; i++)
        columns[i] = (rc_column){.source = {i, (int16_t)part.number, RC_KIND_PLAIN}};
    for (const rc_kind_spec *entry = part.kinds.entries;
         entry && entry < part.kinds.entries + part.kinds.count; entry++) {
        int32_t width =
            (int32_t)rc_kinds_width(entry->is_recognised ? part.kinds : part.spec->kinds, part.row);
        /* More than once where another entry of `data` has made one line of a matrix. */
        for (int32_t first = 0; first < part.columns; first += width) {
            if (entry->is_recognised)
                recognise(entry, columns + first, width, part.columns);
            else if (!declare(context, part.spec, entry, columns + first, width))
                return false;
        }
    }
    return true;
}

bool rc_columns_list(rc_spec_context context, rc_columns columns, int32_t width, const char *what,
                     const int32_t **list, int32_t *count) {
    static const rc_column_range all = {.to_end = true};
    if (columns.count == 0)
        columns = (rc_columns){&all, 1, columns.line};
    int32_t *chosen = rc_arena_array(context.arena, (size_t)width, sizeof *chosen);
    bool *taken = rc_arena_array(context.arena, (size_t)width, sizeof *taken);
    if (!chosen || !taken)
        return rc_fail_memory(context.error);
    *list = chosen;
    *count = 0;
    for (size_t i = 0; i < columns.count; i++) {
        int64_t start, stop;
        if (!rc_column_range_resolve(columns.ranges[i], width, &start, &stop))
            return rc_spec_fail(context.spec, columns.line, context.error,
                                "%s has %d columns at this stage; those chosen are none, or lie "
                                "outside them",
                                what, width);
        for (int64_t column = start; column < stop; column++) {
            if (taken[column])
                return rc_spec_fail(context.spec, columns.line, context.error,
                                    "column %" PRId64 " of %s is chosen twice", column, what);
            taken[column] = true;
            chosen[(*count)++] = (int32_t)column;
        }
    }
    return true;
}
