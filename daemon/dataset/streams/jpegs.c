/* Arrays of JPEGs: zero-padded uint8 rows, fixed strings, or rows of variable length. */
#include "daemon/dataset/view.h"

#include "kernels/image/jpeg.h"

#include <stdlib.h>
#include <string.h>

/* No JPEG is shorter, so such rows are never looked into. */
enum { SHORTEST_JPEG = 100, DECODED_AT_ONCE = 16 };

static bool read_padded(rc_store *store, const rc_array *array, rc_rows rows, rc_blobs *blobs,
                        rc_error *error) {
    if (array->holds == RC_HOLDS_RAGGED)
        return rc_array_read_ragged(store, array, rows, blobs, error);
    size_t size = rc_row_bytes(&array->row), count = (size_t)rows.count;
    *blobs = (rc_blobs){malloc(count * size + 1), malloc((count + 1) * sizeof *blobs->offsets)};
    if (!blobs->bytes || !blobs->offsets)
        return rc_fail_memory(error);
    for (size_t i = 0; i <= count; i++)
        blobs->offsets[i] = i * size;
    return rc_array_read(store, array, rows, blobs->bytes, error);
}

static bool measure(rc_view *view, const uint8_t *bytes, size_t size, rc_error *error) {
    if (size >= 8 && memcmp(bytes, "\x89PNG\r\n\x1a\n", 8) == 0)
        return rc_fail(error, RC_ERROR_DATA, "is a PNG; robocached reads raw frames and JPEGs");
    if (!rc_jpeg_starts(bytes, size))
        return true;
    rc_frame_shape shape;
    if (!rc_jpeg_measure(bytes, size, &shape, error))
        return false;
    view->is_jpeg = true;
    view->row = (rc_row_type){.dtype = RC_UINT8, .elements = 1};
    return (!rc_row_add_axis(&view->row, (uint64_t)shape.height) &&
            !rc_row_add_axis(&view->row, (uint64_t)shape.width) &&
            !rc_row_add_axis(&view->row, (uint64_t)shape.channels)) ||
           rc_fail(error, RC_ERROR_DATA, "is a JPEG of no pixels, or of 2 GiB or more");
}

bool rc_view_find_jpegs(rc_store *store, rc_view *view, rc_error *error) {
    const rc_array *array = &view->array;
    if (array->holds != RC_HOLDS_RAGGED && (array->row.dtype != RC_UINT8 || array->row.rank != 1 ||
                                            array->row.elements < SHORTEST_JPEG))
        return true;
    /* A camera that starts late leaves its first rows empty. */
    int32_t probes[] = {0, array->rows / 2, array->rows - 1};
    bool ok = true;
    for (int i = 0; ok && !view->is_jpeg && i < 3; i++) {
        rc_blobs row;
        ok = read_padded(store, array, (rc_rows){NULL, probes[i], 1}, &row, error);
        if (ok && !(ok = measure(view, row.bytes, row.offsets[1], error)))
            rc_view_blame(view, probes[i], error);
        rc_blobs_free(&row);
    }
    return ok;
}

bool rc_view_read_jpegs(rc_store *store, const rc_view *view, rc_rows rows, rc_blobs *jpegs,
                        rc_error *error) {
    if (!read_padded(store, &view->array, rows, jpegs, error))
        return false;
    size_t start = 0, length;
    for (int32_t i = 0; i < rows.count; i++) {
        size_t end = jpegs->offsets[i + 1];
        if (!rc_jpeg_length(jpegs->bytes + start, end - start, &length, error)) {
            rc_view_blame(view, rc_rows_at(rows, i), error);
            return false;
        }
        memmove(jpegs->bytes + jpegs->offsets[i], jpegs->bytes + start, length);
        jpegs->offsets[i + 1] = jpegs->offsets[i] + length;
        start = end;
    }
    return true;
}

bool rc_view_decode_jpegs(rc_store *store, const rc_view *view, rc_rows rows, uint8_t *pixels,
                          rc_error *error) {
    const int64_t *axes = view->row.shape;
    rc_frame_shape shape = {(int32_t)axes[0], (int32_t)axes[1], (int32_t)axes[2]};
    bool ok = true;
    for (int64_t done = 0; ok && done < rows.count; done += DECODED_AT_ONCE) {
        rc_rows part = rc_rows_part(rows, (int32_t)done, DECODED_AT_ONCE);
        rc_blobs jpegs;
        ok = rc_view_read_jpegs(store, view, part, &jpegs, error);
        for (int32_t i = 0; ok && i < part.count; i++, pixels += view->row.elements)
            if (!(ok = rc_jpeg_decode(jpegs.bytes + jpegs.offsets[i],
                                      jpegs.offsets[i + 1] - jpegs.offsets[i], shape, pixels,
                                      error)))
                rc_view_blame(view, rc_rows_at(part, i), error);
        rc_blobs_free(&jpegs);
    }
    return ok;
}
