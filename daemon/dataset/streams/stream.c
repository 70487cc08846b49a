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
    rc_file_version versions[] = {array->file->version, array->backing->version};
    int64_t numbers[] = {stream->timeline.clock.count, array->first_row, array->whole,
                         rc_codec_number(view->codec) << 1 | view->is_planar, view->row.dtype};
    array->container->identify(array, identity);
    rc_identity_add(identity, versions, sizeof versions);
    rc_identity_add(identity, numbers, sizeof numbers);
    rc_identity_add(identity, array->path, strlen(array->path));
    rc_identity_add(identity, view->cells, (size_t)view->cell_count * sizeof *view->cells);
    rc_identity_add(identity, stream->timeline.file_rows, (size_t)numbers[0] * sizeof(int32_t));
}

static bool take_marks(const rc_input *input, const rc_array *marks, rc_stream *stream,
                       rc_error *error) {
    const rc_timeline *timeline = &stream->timeline;
    rc_rows rows = {timeline->file_rows, 0, timeline->clock.count};
    uint8_t *is_padded = rc_arena_array(input->arena, (size_t)rows.count, 1);
    if (!is_padded)
        return rc_fail_memory(error);
    if (!rc_array_read(input->store, marks, rows, is_padded, error))
        return false;
    for (int32_t row = 0; row < rows.count; row++)
        stream->is_padded = is_padded[row] ? is_padded : stream->is_padded;
    stream->has_gaps |= stream->is_padded != NULL;
    return true;
}

bool rc_stream_read_marks(const rc_input *input, const rc_location *location, rc_stream *stream,
                          rc_error *error) {
    const rc_array *own = &stream->view.array;
    rc_array marks = {0};
    if (own->container->locate_marks &&
        !own->container->locate_marks(input, location, own, &marks, error))
        return false;
    /* Anything else is the user's own, such as the mask of stored action chunks. */
    if (!marks.file || marks.row.dtype != RC_BOOL || marks.row.rank != 0)
        return true;
    if (!marks.fault && !rc_location_narrow(location, &marks, error))
        return false;
    if (marks.fault || marks.rows != own->rows)
        return rc_array_fail(&marks, error, "must have one bool for each of the %d rows of %s",
                             own->rows, own->path);
    return take_marks(input, &marks, stream, error);
}
