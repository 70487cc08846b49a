/* Arrays of JPEGs: zero-padded uint8 rows, fixed strings, or rows of variable length. */
#include "daemon/dataset/streams/view.h"

#include "daemon/dataset/streams/pictures.h"
#include "kernels/image/jpeg.h"

#include <stdlib.h>
#include <string.h>

/* No picture is shorter, so such rows are never looked into. */
enum { SHORTEST_PICTURE = 26, SHORTEST_JPEG = 100 };
enum { PROBES = 3, MOST_PROBES = 16, DECODED_AT_ONCE = 16 };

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

/* cv2.imencode gives [N, 1]. */
static bool may_hold_pictures(const rc_array *array) {
    const rc_row_type *row = &array->row;
    bool is_line = false;
    for (int axis = 0; axis < row->rank; axis++)
        is_line |= row->shape[axis] == row->elements;
    return array->holds == RC_HOLDS_RAGGED || ((row->dtype == RC_UINT8 || row->dtype == RC_INT8) &&
                                               is_line && row->elements >= SHORTEST_PICTURE);
}

/* The first, the middle and the last; then others between. */
static int32_t probed_row(const rc_array *array, int probe) {
    int64_t last = array->rows - 1;
    return (int32_t)(probe < PROBES ? (probe * last + 1) / 2
                                    : (probe - PROBES + 1) * last / (MOST_PROBES - PROBES + 1));
}

typedef struct sightings {
    int filled, codestreams;
    bool is_padded;
} sightings;

static bool refuse(const char *format, rc_error *error) {
    return rc_fail(error, RC_ERROR_DATA, "is %s; robocached reads raw frames and JPEGs", format);
}

static bool look_at(rc_view *view, const uint8_t *bytes, size_t size, sightings *seen,
                    rc_error *error) {
    if (size < SHORTEST_PICTURE || (!bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0))
        return true;
    seen->filled++;
    seen->codestreams += rc_starts_as_jpeg_xl(bytes);
    seen->is_padded |=
        view->array.holds != RC_HOLDS_NUMBERS || !(bytes[size - 1] | bytes[size - 2]);
    const char *format = rc_picture_format(bytes, size);
    return format ? refuse(format, error)
                  : size < SHORTEST_JPEG || !rc_jpeg_starts(bytes, size) ||
                        measure(view, bytes, size, error);
}

bool rc_view_find_jpegs(rc_store *store, rc_view *view, rc_error *error) {
    if (!may_hold_pictures(&view->array))
        return true;
    sightings seen = {0};
    /* A camera that starts late or stops early leaves rows empty. */
    for (int i = 0; !view->is_jpeg && i < (seen.filled ? PROBES : MOST_PROBES); i++) {
        rc_blobs row;
        int32_t number = probed_row(&view->array, i);
        bool ok = read_padded(store, &view->array, (rc_rows){NULL, number, 1}, &row, error);
        if (ok && !(ok = look_at(view, row.bytes, row.offsets[1], &seen, error)))
            rc_view_blame(view, number, error);
        rc_blobs_free(&row);
        if (!ok)
            return false;
    }
    /* Two bytes could be pixels, unless every row starts with them and some row is padded. */
    if (!seen.is_padded || seen.codestreams < seen.filled)
        return true;
    refuse("a JPEG XL", error);
    rc_error_prefix(error, "%s: %s: each row", view->array.file->path, view->array.path);
    return false;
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
