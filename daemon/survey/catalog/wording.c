/* How streams are written. */
#include "daemon/survey/catalog/catalog.h"

static const char *rows_text(rc_builder *builder, const rc_profile *stream) {
    static const char *const near[] = {"T-1", "T", "T+1"};
    for (int i = 0; i < 3 && !stream->fixed; i++)
        if (2 * stream->offsets[i].episodes > stream->episodes)
            return near[i];
    return stream->least_rows == stream->most_rows
               ? rc_builder_format(builder, "%d", stream->most_rows)
               : rc_builder_format(builder, "%d to %d", stream->least_rows, stream->most_rows);
}

const char *rc_stream_shape_text(rc_builder *builder, const rc_profile *stream) {
    if (stream->most_rows == 0)
        return "";
    const char *axes = rows_text(builder, stream);
    for (int axis = 0; stream->kind != RC_STREAM_TABLE && axis < stream->row.rank; axis++)
        axes = rc_builder_format(builder, "%s, %ld", axes, stream->row.shape[axis]);
    return rc_builder_format(builder, "[%s]", axes);
}

const char *rc_range_text(rc_builder *builder, int64_t start, int64_t stop) {
    return stop - start == 1 ? rc_builder_format(builder, "%ld", start)
                             : rc_builder_format(builder, "%ld:%ld", start, stop);
}

const char *rc_stream_type_text(const rc_profile *stream) {
    return stream->kind == RC_STREAM_TABLE     ? "table"
           : stream->kind == RC_STREAM_ENCODED ? stream->codec->name
           : stream->kind == RC_STREAM_OTHER   ? "other"
                                               : rc_dtype_name(stream->row.dtype);
}
