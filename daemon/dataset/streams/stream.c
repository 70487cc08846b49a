#include "daemon/dataset/streams/stream.h"

#include <stdlib.h>
#include <string.h>

/* Makes `rows` count along the view. The caller frees `list`. */
static bool to_view_rows(const rc_stream *stream, rc_rows *rows, int32_t **list, rc_error *error) {
    *list = NULL;
    if (!stream->timeline.file_rows)
        return true;
    if (!(*list = malloc((size_t)rows->count * sizeof **list)))
        return rc_fail_memory(error);
    for (int32_t i = 0; i < rows->count; i++)
        (*list)[i] = stream->timeline.file_rows[rc_rows_at(*rows, i)];
    rows->list = *list;
    return true;
}

bool rc_stream_read(rc_store *store, const rc_stream *stream, rc_rows rows, void *out,
                    rc_error *error) {
    int32_t *list;
    bool ok = to_view_rows(stream, &rows, &list, error) &&
              rc_view_read(store, &stream->view, rows, out, error);
    free(list);
    return ok;
}

bool rc_stream_read_packets(rc_store *store, const rc_stream *stream, rc_rows rows,
                            rc_blobs *packets, rc_error *error) {
    int32_t *list;
    *packets = (rc_blobs){0};
    bool ok = to_view_rows(stream, &rows, &list, error) &&
              rc_view_read_packets(store, &stream->view, rows, packets, error);
    free(list);
    return ok;
}

void rc_stream_prefetch(rc_store *store, const rc_stream *stream, rc_rows rows) {
    const rc_array *array = &stream->view.array;
    int32_t *list = NULL;
    if (!array->values && array->container->prefetch && to_view_rows(stream, &rows, &list, NULL))
        array->container->prefetch(store, array, rows);
    free(list);
}

void rc_stream_blame(const rc_stream *stream, int32_t row, rc_error *error) {
    rc_view_blame(&stream->view, rc_timeline_row(&stream->timeline, row), error);
}

void rc_stream_identity(const rc_stream *stream, rc_identity *identity) {
    const rc_view *view = &stream->view;
    const rc_array *array = &view->array;
    rc_file_version versions[] = {array->file->version, array->holder->version};
    int64_t numbers[] = {stream->timeline.clock.count, array->first_row, array->whole,
                         rc_codec_number(view->codec) << 1 | view->is_planar, view->row.dtype};
    array->container->identify(array, identity);
    rc_identity_add(identity, versions, sizeof versions);
    rc_identity_add(identity, numbers, sizeof numbers);
    rc_identity_add(identity, array->path, strlen(array->path));
    rc_identity_add(identity, view->cells, (size_t)view->cell_count * sizeof *view->cells);
    rc_identity_add(identity, stream->timeline.file_rows, (size_t)numbers[0] * sizeof(int32_t));
}
