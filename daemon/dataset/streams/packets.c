/* Arrays of encoded frames: zero-padded uint8 rows, fixed strings, or rows of variable length. */
#include "daemon/dataset/streams/view.h"

#include "daemon/codecs/sniffer.h"

#include <stdlib.h>
#include <string.h>

enum { PROBES = 3, MOST_PROBES = 16, DECODED_AT_ONCE = 16 };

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

bool rc_view_decode(rc_store *store, const rc_view *view, rc_rows rows, uint8_t *pixels,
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
