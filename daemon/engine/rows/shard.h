/* A shard is one stream's rows or stamps in a run of episodes, and fills one segment of the cache.
 * Private to residency.c and warming.c. */
#ifndef RC_ENGINE_ROWS_SHARD_H
#define RC_ENGINE_ROWS_SHARD_H

#include "daemon/engine/rows/residency.h"

typedef struct rc_shard {
    rc_segment *segment, *on_host;
    size_t bytes, rank;
    int32_t stream, first_episode, end_episode;
    rc_content content;
    bool decoded;    /* it holds the frames of JPEGs */
    bool unreadable; /* the batch that needs those rows will say why */
} rc_shard;

static inline const rc_stream *rc_shard_stream(const rc_residency *r, const rc_shard *shard,
                                               int32_t episode) {
    return &r->index->episodes[episode].streams[shard->stream];
}

static inline rc_residence *rc_shard_residence(const rc_residency *r, const rc_shard *shard,
                                               int32_t episode) {
    return rc_residency_entry(r, episode, shard->stream, shard->content);
}

/* Of a row or a stamp; 0 where the episode has nothing for this shard. */
static inline size_t rc_shard_unit(const rc_residency *r, const rc_shard *shard, int32_t episode) {
    const rc_stream *stream = rc_shard_stream(r, shard, episode);
    if (shard->content == RC_CONTENT_ROWS)
        return (stream->view.codec != NULL) == shard->decoded ? rc_row_bytes(&stream->view.row) : 0;
    return stream->timeline.clock.stamps ? sizeof(double) : 0;
}

#endif
