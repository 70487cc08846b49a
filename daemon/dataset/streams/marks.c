/* The rows that `resample` held across a gap. */
#include "daemon/dataset/streams/timing.h"

#include <stdlib.h>

static bool take_marks(const rc_tree *tree, const rc_array *marks, rc_stream *stream,
                       rc_error *error) {
    const rc_timeline *timeline = &stream->timeline;
    rc_rows rows = {timeline->file_rows, 0, timeline->clock.count};
    uint8_t *is_padded = rc_arena_array(tree->arena, (size_t)rows.count, 1);
    if (!is_padded)
        return rc_fail_memory(error);
    if (!rc_array_read(tree->store, marks, rows, is_padded, error))
        return false;
    for (int32_t row = 0; row < rows.count; row++)
        stream->is_padded = is_padded[row] ? is_padded : stream->is_padded;
    stream->has_gaps |= stream->is_padded != NULL;
    return true;
}

const char *rc_marks_path(const rc_location *place, const char *object, rc_arena *arena) {
    size_t length = strlen(object), suffix = strlen(place->suffix);
    return rc_arena_format(arena, "%.*s" RC_MASK_SUFFIX "%s",
                           (int)(length > suffix ? length - suffix : length), object,
                           place->suffix);
}

bool rc_stream_read_marks(const rc_tree *tree, const rc_location *place, rc_stream *stream,
                          rc_error *error) {
    const rc_array *own = &stream->view.array;
    const char *path = rc_marks_path(place, own->object, tree->arena);
    rc_node_kind kind;
    rc_array marks;
    if (!path)
        return rc_fail_memory(error);
    if (!rc_tree_kind(tree, path, &kind, error))
        return false;
    if (kind != RC_NODE_DATASET)
        return true;
    if (!rc_array_open(tree, path, NULL, false, &marks, error))
        return false;
    /* Anything else is the user's own, such as the mask of stored action chunks. */
    if (marks.row.dtype != RC_BOOL || marks.row.rank != 0)
        return true;
    if (!marks.fault && !rc_location_narrow(place, &marks, error))
        return false;
    if (marks.fault || marks.rows != own->rows)
        return rc_array_fail(&marks, error, "must have one bool for each of the %d rows of %s",
                             own->rows, own->path);
    return take_marks(tree, &marks, stream, error);
}
