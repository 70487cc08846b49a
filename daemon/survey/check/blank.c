#include "daemon/survey/check/blank.h"

#include <xxhash.h>

/* A covered sensor gives a few levels of noise. Two equal frames may be chance. */
enum { BRIGHTEST_BLACK = 7, FEWEST_FROZEN = 3 };

static bool is_one_colour(const rc_stream *stream, const uint8_t *frame) {
    const rc_row_type *row = &stream->view.row;
    const int64_t *end = row->shape + row->rank;
    size_t bytes = rc_row_bytes(row), pixel = rc_dtype_size(row->dtype), plane = bytes;
    if (stream->image == RC_IMAGE_CHW)
        plane = pixel * (size_t)(end[-2] * end[-1]);
    else if (stream->image == RC_IMAGE_HWC || stream->image == RC_IMAGE_POINTS)
        pixel *= (size_t)end[-1];
    for (size_t at = 0; at < bytes; at += plane)
        if (memcmp(frame + at, frame + at + pixel, plane - pixel) != 0)
            return false;
    return true;
}

/* In one channel, small numbers may be labels. A fourth channel is no light. */
static bool is_black(const rc_stream *stream, const uint8_t *frame) {
    const rc_row_type *row = &stream->view.row;
    int64_t channels = stream->image == RC_IMAGE_HWC   ? row->shape[row->rank - 1]
                       : stream->image == RC_IMAGE_CHW ? row->shape[row->rank - 3]
                                                       : 1;
    bool is_colour = row->dtype == RC_UINT8 && channels >= 3;
    bool has_alpha = is_colour && stream->image == RC_IMAGE_HWC && channels == 4;
    for (size_t at = 0, bytes = rc_row_bytes(row); at < bytes; at++)
        if (frame[at] > (is_colour ? BRIGHTEST_BLACK : 0) && !(has_alpha && at % 4 == 3))
            return false;
    return true;
}

/* What one frame has settled is not asked of the next, so sound frames cost next to nothing. */
void rc_blank_frames_add(rc_blank_frames *frames, const rc_stream *stream, const uint8_t *frame) {
    rc_blank_frames one = {
        .count = 1,
        .is_lit = frames->is_lit || !is_black(stream, frame),
        .has_detail = frames->has_detail || !is_one_colour(stream, frame),
        .hash = frames->changes ? 0 : XXH3_64bits(frame, rc_row_bytes(&stream->view.row))};
    rc_blank_frames_merge(frames, &one);
}

void rc_blank_frames_merge(rc_blank_frames *frames, const rc_blank_frames *later) {
    if (frames->count == 0)
        frames->hash = later->hash;
    frames->count += later->count;
    frames->is_lit |= later->is_lit;
    frames->has_detail |= later->has_detail;
    frames->changes |= later->changes || (later->count > 0 && later->hash != frames->hash);
}

const char *rc_blank_frames_text(const rc_blank_frames *frames) {
    return !frames->is_lit                                      ? "is black"
           : !frames->has_detail                                ? "is all one value"
           : !frames->changes && frames->count >= FEWEST_FROZEN ? "is the same"
                                                                : NULL;
}
