/* Whether an episode's frames show nothing, as when a camera was off, covered or stuck. */
#ifndef RC_SURVEY_BLANK_H
#define RC_SURVEY_BLANK_H

#include "daemon/dataset/streams/stream.h"

/* Starts out zeroed. */
typedef struct rc_blank_frames {
    int32_t count;
    bool is_lit;     /* some frame is not black */
    bool has_detail; /* some frame has two pixels that differ */
    bool changes;
    uint64_t hash; /* of the first frame */
} rc_blank_frames;

/* `frame` is a row of the stream, as it is read. */
void rc_blank_frames_add(rc_blank_frames *frames, const rc_stream *stream, const uint8_t *frame);
void rc_blank_frames_merge(rc_blank_frames *frames, const rc_blank_frames *later);

/* What ends the sentence "every frame ...", or NULL if they show something. */
const char *rc_blank_frames_text(const rc_blank_frames *frames);

#endif
