/* A segment that a feed would like resident. Private to residency.c and warming.c. */
#ifndef RC_ENGINE_WISH_H
#define RC_ENGINE_WISH_H

#include "daemon/engine/residency.h"

typedef struct rc_wish {
    rc_segment *segment, *on_host;
    size_t bytes, rank;
    int32_t stream, first_episode, end_episode;
    rc_content content;
    bool decoded;    /* it holds the frames of JPEGs */
    bool unreadable; /* the batch that needs those rows will say why */
} rc_wish;

static inline const rc_stream *rc_wish_stream(const rc_residency *r, const rc_wish *w,
                                              int32_t episode) {
    return &r->index->episodes[episode].streams[w->stream];
}

static inline rc_residence *rc_wish_residence(const rc_residency *r, const rc_wish *w,
                                              int32_t episode) {
    return rc_residency_entry(r, episode, w->stream, w->content);
}

/* Of a row or a stamp; 0 where the episode has nothing for this segment. */
static inline size_t rc_wish_unit(const rc_residency *r, const rc_wish *w, int32_t episode) {
    const rc_stream *stream = rc_wish_stream(r, w, episode);
    if (w->content == RC_CONTENT_ROWS)
        return stream->view.is_jpeg == w->decoded ? rc_row_bytes(&stream->view.row) : 0;
    return stream->timeline.clock.stamps ? sizeof(double) : 0;
}

#endif
