#include "daemon/containers/layouts/numbers.h"

#include <stdlib.h>

static bool choose_field(const rc_tree *tree, const char *name, rc_numbers *numbers,
                         rc_error *error) {
    rc_array *table = &numbers->array;
    rc_fields fields;
    const rc_field *field;
    if (!rc_array_fields(tree, table, &fields, error) ||
        !rc_fields_find(table, fields, name, tree->arena, &field, error))
        return false;
    int64_t record = rc_row_last_axis(&table->row);
    *numbers =
        (rc_numbers){*table, field->row.dtype, table->row.elements / record * field->row.elements,
                     (size_t)field->offset, (size_t)record};
    return (table->path = rc_tree_join(tree, table->object, name)) || rc_fail_memory(error);
}

bool rc_numbers_choose(const rc_tree *tree, const char *field, rc_numbers *numbers,
                       rc_error *error) {
    const rc_array *array = &numbers->array;
    if (array->fault)
        return rc_array_fail(array, error, "%s", array->fault);
    if (array->holds == RC_HOLDS_TABLE)
        return choose_field(tree, field, numbers, error);
    if (field)
        return rc_array_fail(array, error, "is no compound table, so it has no field '%s'", field);
    *numbers = (rc_numbers){*array, array->row.dtype, array->row.elements, 0,
                            rc_dtype_size(array->row.dtype)};
    return array->holds == RC_HOLDS_NUMBERS ||
           rc_array_fail(array, error, "holds %s, not numbers or JPEGs",
                         array->holds == RC_HOLDS_STRINGS ? "text" : "rows of variable length");
}

bool rc_numbers_read(const rc_tree *tree, const rc_numbers *numbers, rc_rows rows, void *out,
                     rc_error *error) {
    enum { BLOCK_BYTES = 4 << 20 };
    size_t size = rc_dtype_size(numbers->dtype), row_bytes = rc_row_bytes(&numbers->array.row);
    if (numbers->stride == size)
        return rc_array_read(tree->store, &numbers->array, rows, out, error);
    int32_t block = rc_rows_part(rows, 0, (int32_t)(BLOCK_BYTES / row_bytes) + 1).count;
    char *stored = malloc(block * row_bytes + 1), *to = out;
    bool ok = stored || rc_fail_memory(error);
    for (int64_t done = 0; ok && done < rows.count; done += block) {
        rc_rows part = rc_rows_part(rows, (int32_t)done, block);
        ok = rc_array_read(tree->store, &numbers->array, part, stored, error);
        for (int64_t i = 0; ok && i < part.count * numbers->width; i++, to += size)
            memcpy(to, stored + i * numbers->stride + numbers->offset, size);
    }
    free(stored);
    return ok;
}
