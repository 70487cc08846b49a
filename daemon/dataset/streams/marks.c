/* The rows that `resample` held across a gap. */
#include "daemon/dataset/streams/timing.h"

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
