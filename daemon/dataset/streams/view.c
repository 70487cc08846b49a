#include "daemon/dataset/streams/view.h"

#include "daemon/base/text.h"
#include "daemon/codecs/sniffer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 4 << 20, PROBES = 3, MOST_PROBES = 16, DECODED_AT_ONCE = 16 };

void rc_view_blame(const rc_view *view, int32_t row, rc_error *error) {
    rc_error_prefix(error, "%s: %s: row %d", view->array.file->path, view->array.path,
                    view->array.first_row + row);
}

/* Encoded frames lie in zero-padded uint8 rows, fixed strings, or rows of variable length. */
static bool read_padded(rc_store *store, const rc_array *array, rc_rows rows, rc_blobs *blobs,
                        rc_error *error) {
    *blobs = (rc_blobs){0};
    if (array->holds == RC_HOLDS_RAGGED)
        return array->container->read_packets(store, array, rows, blobs, error);
    size_t size = rc_row_bytes(&array->row), count = (size_t)rows.count;
    *blobs = (rc_blobs){malloc(count * size + 1), malloc((count + 1) * sizeof *blobs->offsets)};
    if (!blobs->bytes || !blobs->offsets)
        return rc_fail_memory(error);
    for (size_t i = 0; i <= count; i++)
        blobs->offsets[i] = i * size;
    return rc_array_read(store, array, rows, blobs->bytes, error);
}

/* cv2.imencode gives [N, 1]. */
static bool may_hold_pictures(const rc_array *array) {
    const rc_row_type *row = &array->row;
    bool is_line = false;
    for (int axis = 0; axis < row->rank; axis++)
        is_line |= row->shape[axis] == row->elements;
    return array->holds == RC_HOLDS_RAGGED || ((row->dtype == RC_UINT8 || row->dtype == RC_INT8) &&
                                               is_line && row->elements >= RC_SHORTEST_PACKET);
}

/* The first, the middle and the last; then others between. */
static int32_t probed_row(const rc_array *array, int probe) {
    int64_t last = array->rows - 1;
    return (int32_t)(probe < PROBES ? (probe * last + 1) / 2
                                    : (probe - PROBES + 1) * last / (MOST_PROBES - PROBES + 1));
}

bool rc_view_find_codec(rc_store *store, rc_view *view, rc_error *error) {
    if (!may_hold_pictures(&view->array))
        return true;
    rc_sniffer seen = {.is_padded = view->array.holds != RC_HOLDS_NUMBERS};
    /* A camera that starts late or stops early leaves rows empty. */
    for (int i = 0; !seen.codec && i < (seen.filled ? PROBES : MOST_PROBES); i++) {
        rc_blobs row;
        int32_t number = probed_row(&view->array, i);
        bool ok = read_padded(store, &view->array, (rc_rows){NULL, number, 1}, &row, error);
        if (ok && !(ok = rc_sniffer_add(&seen, rc_packet_at(&row, 0), error)))
            rc_view_blame(view, number, error);
        rc_blobs_free(&row);
        if (!ok)
            return false;
    }
    if ((view->codec = seen.codec))
        view->row = seen.row;
    if (seen.codec || rc_sniffer_finish(&seen, error))
        return true;
    rc_error_prefix(error, "%s: %s: each row", view->array.file->path, view->array.path);
    return false;
}

bool rc_view_read_packets(rc_store *store, const rc_view *view, rc_rows rows, rc_blobs *packets,
                          rc_error *error) {
    if (!read_padded(store, &view->array, rows, packets, error))
        return false;
    size_t start = 0;
    for (int32_t i = 0; i < rows.count; i++) {
        size_t end = packets->offsets[i + 1];
        rc_packet packet = {packets->bytes + start, end - start};
        if (!view->codec->trim(&packet, error)) {
            rc_view_blame(view, rc_rows_at(rows, i), error);
            return false;
        }
        memmove(packets->bytes + packets->offsets[i], packet.bytes, packet.size);
        packets->offsets[i + 1] = packets->offsets[i] + packet.size;
        start = end;
    }
    return true;
}

static bool decode(rc_store *store, const rc_view *view, rc_rows rows, uint8_t *pixels,
                   rc_error *error) {
    bool ok = true;
    for (int64_t done = 0; ok && done < rows.count; done += DECODED_AT_ONCE) {
        rc_rows part = rc_rows_part(rows, (int32_t)done, DECODED_AT_ONCE);
        rc_blobs packets;
        ok = rc_view_read_packets(store, view, part, &packets, error);
        for (int32_t i = 0; ok && i < part.count; i++, pixels += rc_row_bytes(&view->row))
            if (!(ok = rc_codec_decode(view->codec, rc_packet_at(&packets, i), &view->row, pixels,
                                       error)))
                rc_view_blame(view, rc_rows_at(part, i), error);
        rc_blobs_free(&packets);
    }
    return ok;
}

static bool choose(const rc_input *input, const char *field, const rc_source_spec *source,
                   rc_view *view, rc_error *error) {
    const rc_array *array = &view->array;
    *view = (rc_view){.array = *array, .row = array->row};
    if (array->fault)
        return rc_array_fail(array, error, "%s", array->fault);
    if (array->holds == RC_HOLDS_TABLE || field || source->field_count ||
        (array->holds == RC_HOLDS_NUMBERS && source->columns.count)) {
        rc_cell_choice choice = {&view->array, .row = array->row};
        bool ok = rc_cells_choose(input, field, source, &choice, error);
        view->cells = choice.cells;
        view->cell_count = choice.cell_count;
        view->row = choice.row;
        return ok;
    }
    if (!rc_view_find_codec(input->store, view, error))
        return false;
    if (view->codec && source->columns.count)
        return rc_array_fail(array, error, "holds %ss, which have no columns", view->codec->name);
    return view->codec || array->holds == RC_HOLDS_NUMBERS ||
           rc_array_fail(array, error, "holds %s, not numbers or JPEGs",
                         array->holds == RC_HOLDS_STRINGS ? "text" : "rows of variable length");
}

bool rc_view_check_pixels(const rc_view *view, rc_error *error) {
    const int64_t *shape = view->row.shape;
    return !(view->codec || rc_row_is_image(&view->row)) ||
           shape[0] * shape[1] <= RC_MAX_IMAGE_PIXELS ||
           rc_array_fail(&view->array, error,
                         "holds frames of %s, but an image may have at most %d pixels",
                         rc_shape_text(shape, 3).text, RC_MAX_IMAGE_PIXELS);
}

bool rc_view_choose(const rc_input *input, const char *field, const rc_source_spec *source,
                    rc_view *view, rc_error *error) {
    return choose(input, field, source, view, error) && rc_view_check_pixels(view, error);
}

bool rc_view_open(const rc_input *input, const rc_location *location, const rc_source_spec *source,
                  rc_view *view, rc_error *error) {
    const char *field = NULL;
    return rc_container_of(input->file)
               ->locate(input, location, source, &view->array, &field, error) &&
           rc_view_choose(input, field, source, view, error);
}

static int32_t rows_per_block(const rc_view *view, int32_t most) {
    size_t stored = rc_row_bytes(&view->array.row), chosen = rc_row_bytes(&view->row);
    size_t fitting = BLOCK_BYTES / (stored > chosen ? stored : chosen) + 1;
    return fitting < (size_t)most ? (int32_t)fitting : most;
}

static size_t record_bytes(const rc_view *view) {
    return (size_t)rc_row_last_axis(&view->array.row) * rc_dtype_size(view->array.row.dtype);
}

static bool widen(const rc_view *view, const char *from, rc_dtype stored, void *out) {
    long double value = rc_element_at(from, stored, 0);
    return rc_element_set(out, view->row.dtype, 0, value) &&
           (isnan(value) || rc_element_at(out, view->row.dtype, 0) == value);
}

static bool take_cells(const rc_view *view, const char *record, rc_rows rows, char *out,
                       rc_error *error) {
    size_t size = rc_dtype_size(view->row.dtype), stride = record_bytes(view);
    int64_t records = view->row.elements / view->cell_count;
    for (int64_t i = 0; i < rows.count * records; i++, record += stride) {
        for (const rc_view_cell *cell = view->cells; cell < view->cells + view->cell_count;
             cell++) {
            if (cell->dtype == (int32_t)view->row.dtype) {
                memcpy(out, record + cell->offset, size);
            } else if (!widen(view, record + cell->offset, cell->dtype, out)) {
                rc_error_set(error, RC_ERROR_DATA,
                             "%.0Lf does not fit %s, the common type of its fields; make that "
                             "field a stream of its own",
                             rc_element_at(record + cell->offset, cell->dtype, 0),
                             rc_dtype_name(view->row.dtype));
                rc_view_blame(view, rc_rows_at(rows, (int32_t)(i / records)), error);
                return false;
            }
            out += size;
        }
    }
    return true;
}

void rc_view_put(const rc_view *view, const void *rows, int32_t count, void *array_rows) {
    if (!view->cells) {
        memcpy(array_rows, rows, count * rc_row_bytes(&view->row));
        return;
    }
    size_t size = rc_dtype_size(view->row.dtype), stride = record_bytes(view);
    const char *from = rows;
    char *record = array_rows;
    for (int64_t i = 0; i < count * (view->row.elements / view->cell_count); i++, record += stride)
        for (const rc_view_cell *cell = view->cells; cell < view->cells + view->cell_count;
             cell++, from += size)
            if (cell->dtype == (int32_t)view->row.dtype)
                memcpy(record + cell->offset, from, size);
            else
                rc_element_set(record + cell->offset, cell->dtype, 0,
                               rc_element_at(from, view->row.dtype, 0));
}

static bool read_cells(rc_store *store, const rc_view *view, rc_rows rows, void *out,
                       rc_error *error) {
    int32_t block = rows_per_block(view, rows.count);
    char *whole = malloc(block * rc_row_bytes(&view->array.row) + 1);
    bool ok = whole || rc_fail_memory(error);
    for (int64_t done = 0; ok && done < rows.count; done += block) {
        rc_rows part = rc_rows_part(rows, (int32_t)done, block);
        ok = rc_array_read(store, &view->array, part, whole, error) &&
             take_cells(view, whole, part, (char *)out + done * rc_row_bytes(&view->row), error);
    }
    free(whole);
    return ok;
}

static bool interleave(const rc_row_type *row, int32_t count, uint8_t *frame, rc_error *error) {
    int64_t channels = rc_row_last_axis(row), pixels = row->elements / channels;
    uint8_t *planes = malloc((size_t)row->elements);
    for (; planes && count > 0; count--, frame += row->elements) {
        memcpy(planes, frame, (size_t)row->elements);
        for (int64_t channel = 0; channel < channels; channel++)
            for (int64_t pixel = 0; pixel < pixels; pixel++)
                frame[pixel * channels + channel] = planes[channel * pixels + pixel];
    }
    free(planes);
    return count == 0 || rc_fail_memory(error);
}

bool rc_view_read(rc_store *store, const rc_view *view, rc_rows rows, void *out, rc_error *error) {
    bool ok = view->codec   ? decode(store, view, rows, out, error)
              : view->cells ? read_cells(store, view, rows, out, error)
                            : rc_array_read(store, &view->array, rows, out, error);
    if (ok)
        rc_rows_settle_bools(&view->row, rows.count, out);
    return ok && (!view->is_planar || interleave(&view->row, rows.count, out, error));
}

bool rc_view_read_column(rc_store *store, const rc_view *view, long double *values,
                         rc_error *error) {
    rc_rows rows = {NULL, 0, view->array.rows};
    int32_t block = rows_per_block(view, rows.count);
    void *raw = malloc(block * rc_row_bytes(&view->row) + 1);
    bool ok = raw || rc_fail_memory(error);
    for (int64_t done = 0; ok && done < rows.count; done += block) {
        rc_rows part = rc_rows_part(rows, (int32_t)done, block);
        ok = rc_view_read(store, view, part, raw, error);
        for (int32_t i = 0; ok && i < part.count; i++)
            values[done + i] = rc_element_at(raw, view->row.dtype, (size_t)i);
    }
    free(raw);
    return ok;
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
