#include "daemon/dataset/view.h"

#include "kernels/convert.h"

#include <assert.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(LDBL_MANT_DIG >= 64, "long double must hold any 64-bit stamp");

enum { BLOCK_BYTES = 4 << 20 };

static int64_t last_axis(const rc_row_type *row) {
    return row->rank ? row->shape[row->rank - 1] : 1;
}

static bool choose_columns(rc_arena *arena, rc_columns columns, rc_view *view, rc_error *error) {
    int64_t width = last_axis(&view->row), count = 0, start, stop;
    for (size_t i = 0; i < columns.count; i++) {
        if (!rc_column_range_resolve(columns.ranges[i], width, &start, &stop))
            return rc_fail(error, RC_ERROR_DATA,
                           "%s: %s has %" PRId64 " columns; those chosen on line %d of the spec "
                           "are none, or lie outside them",
                           view->array.file->path, view->array.path, width, columns.line);
        count += stop - start;
    }
    if (count > INT32_MAX / ((int64_t)rc_row_bytes(&view->row) / width))
        return rc_fail(error, RC_ERROR_DATA, "%s: %s: the chosen columns make 2 GiB or more a row",
                       view->array.file->path, view->array.path);
    int32_t *chosen = rc_arena_array(arena, (size_t)count, sizeof *chosen);
    if (!chosen)
        return rc_fail_memory(error);
    view->columns = chosen;
    for (size_t i = 0; i < columns.count; i++)
        if (rc_column_range_resolve(columns.ranges[i], width, &start, &stop))
            while (start < stop)
                *chosen++ = (int32_t)start++;
    view->row.rank += view->row.rank == 0;
    view->row.shape[view->row.rank - 1] = count;
    view->row.elements = view->row.elements / width * count;
    return true;
}

bool rc_view_open(const rc_tree *tree, const char *group, const char *name, rc_columns columns,
                  rc_view *view, rc_error *error) {
    view->columns = NULL;
    if (!rc_array_open(tree, group, name, &view->array, error))
        return false;
    view->row = view->array.row;
    return columns.count == 0 || choose_columns(tree->arena, columns, view, error);
}

static int32_t rows_per_block(const rc_view *view, int32_t most) {
    size_t fitting = BLOCK_BYTES / rc_row_bytes(&view->array.row) + 1;
    return fitting < (size_t)most ? (int32_t)fitting : most;
}

static char *keep_columns(const rc_view *view, const char *whole, int32_t rows, char *out) {
    size_t size = rc_dtype_size(view->row.dtype);
    int64_t width = last_axis(&view->array.row), kept = last_axis(&view->row);
    for (int64_t line = 0; line < rows * (view->row.elements / kept); line++)
        for (int64_t i = 0; i < kept; i++, out += size)
            memcpy(out, whole + (line * width + view->columns[i]) * size, size);
    return out;
}

bool rc_view_read(rc_store *store, const rc_view *view, rc_rows rows, void *out, rc_error *error) {
    if (!view->columns)
        return rc_array_read(store, &view->array, rows, out, error);
    int32_t block = rows_per_block(view, rows.count);
    size_t bytes = block * rc_row_bytes(&view->array.row);
    assert(bytes > 0);
    char *whole = malloc(bytes);
    bool ok = whole || rc_fail_memory(error);
    while (ok && rows.count > 0) {
        rc_rows part = {rows.list, rows.first, rows.count < block ? rows.count : block};
        ok = rc_array_read(store, &view->array, part, whole, error);
        if (ok)
            out = keep_columns(view, whole, part.count, out);
        rows.list = rows.list ? rows.list + part.count : NULL;
        rows.first += part.count;
        rows.count -= part.count;
    }
    free(whole);
    return ok;
}

long double rc_element_at(const void *elements, rc_dtype dtype, size_t index) {
    if (dtype == RC_INT64)
        return ((const int64_t *)elements)[index];
    if (dtype == RC_UINT64)
        return ((const uint64_t *)elements)[index];
    return rc_load_double(elements, dtype, (int64_t)index);
}

bool rc_view_count_rows(rc_store *store, const rc_view *view, int32_t *rows, rc_error *error) {
    *rows = view->array.rows;
    if (!rc_dtype_is_float(view->row.dtype))
        return true;
    /* The last row alone nearly always settles it. */
    for (int32_t wanted = 1; *rows > 0; wanted = rows_per_block(view, *rows)) {
        int32_t first = *rows - wanted;
        void *block = malloc(wanted * rc_row_bytes(&view->row));
        bool ok = block ? rc_view_read(store, view, (rc_rows){NULL, first, wanted}, block, error)
                        : rc_fail_memory(error);
        int64_t end = wanted * view->row.elements;
        while (ok && end > 0 && isnan(rc_element_at(block, view->row.dtype, (size_t)end - 1)))
            end--;
        free(block);
        *rows = first + (int32_t)((end + view->row.elements - 1) / view->row.elements);
        if (!ok || end > 0)
            return ok;
    }
    return true;
}
