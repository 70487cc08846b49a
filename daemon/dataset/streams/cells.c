#include "daemon/dataset/streams/cells.h"

#include <inttypes.h>
#include <string.h>

static bool add_axis(rc_cell_choice *choice, int64_t length, rc_error *error) {
    const char *fault = rc_row_add_axis(&choice->row, (uint64_t)length);
    return !fault || rc_array_fail(choice->array, error, "as chosen, it %s", fault);
}

static bool check_cells(const rc_cell_choice *choice, int64_t count, rc_error *error) {
    return count <= RC_MAX_FIELD_VALUES ||
           rc_array_fail(choice->array, error,
                         "as chosen, its fields give a row more than %d numbers",
                         RC_MAX_FIELD_VALUES);
}

static void drop_last_axis(rc_row_type *row) {
    if (row->rank > 0)
        row->elements /= row->shape[--row->rank];
}

/* Reading then checks that each value fits, since no type holds both int64 and float64. */
static rc_dtype common_dtype(rc_dtype a, rc_dtype b) {
    return a == b ? a : rc_dtype_is_float(a) || rc_dtype_is_float(b) ? RC_FLOAT64 : RC_INT64;
}

/* One `field` keeps its own axes. Listed fields, which may lie inside it, make one axis. */
static bool take_fields(const rc_input *input, rc_arena *scratch, const char *field,
                        const rc_source_spec *source, rc_cell_choice *choice, rc_error *error) {
    size_t count = source->field_count ? source->field_count : 1;
    const rc_field **chosen = rc_arena_array(scratch, count, sizeof(const rc_field *));
    rc_fields fields;
    if (!chosen)
        return rc_fail_memory(error);
    if (!choice->array->container->fields(&(rc_input){input->store, input->file, scratch},
                                          choice->array, &fields, error))
        return false;
    int64_t cell_count = 0;
    for (size_t i = 0; i < count; i++) {
        const char *name = source->field_count ? source->fields[i] : field;
        if (source->field_count && field && *field &&
            !(name = rc_arena_format(scratch, "%s/%s", field, name)))
            return rc_fail_memory(error);
        if (!rc_fields_find(choice->array, fields, name, scratch, &chosen[i], error))
            return false;
        choice->row.dtype =
            common_dtype(i ? choice->row.dtype : chosen[0]->row.dtype, chosen[i]->row.dtype);
        cell_count += chosen[i]->row.elements;
    }
    drop_last_axis(&choice->row);
    bool ok = check_cells(choice, cell_count, error) &&
              (!source->field_count || add_axis(choice, cell_count, error));
    for (int axis = 0; ok && !source->field_count && axis < chosen[0]->row.rank; axis++)
        ok = add_axis(choice, chosen[0]->row.shape[axis], error);
    rc_view_cell *cells =
        ok ? rc_arena_array(input->arena, (size_t)cell_count, sizeof *cells) : NULL;
    choice->cells = cells;
    for (size_t i = 0; cells && i < count; i++)
        for (int32_t j = 0; j < chosen[i]->row.elements; j++)
            cells[choice->cell_count++] =
                (rc_view_cell){chosen[i]->offset + j * (int32_t)rc_dtype_size(chosen[i]->row.dtype),
                               chosen[i]->row.dtype};
    return ok && (cells || rc_fail_memory(error));
}

static bool take_columns(rc_arena *arena, rc_columns columns, rc_cell_choice *choice,
                         rc_error *error) {
    int64_t width = rc_row_last_axis(&choice->row), count = 0, start, stop;
    if (choice->cells && choice->cell_count % width != 0)
        return rc_array_fail(choice->array, error,
                             "is a table of several axes, and has no columns");
    for (size_t i = 0; i < columns.count; i++) {
        if (!rc_column_range_resolve(columns.ranges[i], width, &start, &stop))
            return rc_fail(error, RC_ERROR_DATA,
                           "%s: %s has %" PRId64 " columns; those chosen on line %d of the spec "
                           "are none, or lie outside them",
                           choice->array->file->path, choice->array->path, width, columns.line);
        count += stop - start;
    }
    if (count > RC_MAX_COLUMNS)
        return rc_array_fail(choice->array, error,
                             "line %d of the spec chooses more than %d columns", columns.line,
                             RC_MAX_COLUMNS);
    const rc_view_cell *old = choice->cells;
    int64_t records = old ? choice->cell_count / width : 1;
    drop_last_axis(&choice->row);
    if (!check_cells(choice, records * count, error) || !add_axis(choice, count, error))
        return false;
    rc_view_cell *cells = rc_arena_array(arena, (size_t)(records * count), sizeof *cells);
    if (!cells)
        return rc_fail_memory(error);
    choice->cells = cells;
    choice->cell_count = (int32_t)(records * count);
    int32_t size = (int32_t)rc_dtype_size(choice->row.dtype);
    for (int64_t record = 0; record < records; record++)
        for (size_t i = 0; i < columns.count; i++)
            if (rc_column_range_resolve(columns.ranges[i], width, &start, &stop))
                for (; start < stop; start++)
                    *cells++ = old ? old[record * width + start]
                                   : (rc_view_cell){(int32_t)start * size, choice->row.dtype};
    return true;
}

bool rc_cells_choose(const rc_input *input, const char *field, const rc_source_spec *source,
                     rc_cell_choice *choice, rc_error *error) {
    rc_array *array = choice->array;
    if (array->holds == RC_HOLDS_TABLE) {
        rc_arena scratch = {0};
        bool ok = take_fields(input, &scratch, field, source, choice, error);
        rc_arena_free(&scratch);
        if (!ok)
            return false;
        if (field && !(array->path = rc_arena_format(input->arena, "%s/%s", array->object, field)))
            return rc_fail_memory(error);
    } else if (field || source->field_count) {
        return rc_array_fail(array, error, "is no compound table, so it has no field '%s'",
                             field ? field : source->fields[0]);
    }
    return source->columns.count == 0 || take_columns(input->arena, source->columns, choice, error);
}
