/* Which of an index's JPEGs are in the host's cache, still compressed, and the loading of more.
 *
 * A stream's JPEGs are numbered through all episodes, and cut into shards of equally many. How
 * large one is shows only when it has been read. */
#ifndef RC_ENGINE_FRAMES_JPEG_CACHE_H
#define RC_ENGINE_FRAMES_JPEG_CACHE_H

#include "daemon/engine/engine.h"
#include "daemon/transforms/plans.h"
#include "kernels/image/decoder.h"

/* Starts out zeroed, and may be closed in that state. */
typedef struct rc_jpeg_cache {
    rc_engine *engine;
    const rc_index *index;
    struct rc_jpeg_stream *streams; /* one for each stream in use */
    struct rc_jpeg_shard *shards;
    size_t shard_count;
    /* A pass tries each shard once, until one does not fit. The next starts when the cache has
     * changed. */
    size_t next_shard;
    uint64_t pass_version;
} rc_jpeg_cache;

bool rc_jpeg_cache_open(rc_jpeg_cache *self, rc_engine *engine, const rc_transform_plans *designs,
                        rc_error *error);
void rc_jpeg_cache_close(rc_jpeg_cache *self);

/* Sets `verdict`, and `bytes` and `size` if the JPEG is resident. The caller is inside the host's
 * cache for as long as it uses them. */
void rc_jpeg_cache_find(const rc_jpeg_cache *self, int32_t episode, int32_t stream, int32_t row,
                        rc_jpeg *jpeg);

bool rc_jpeg_cache_can_load(rc_jpeg_cache *self);

/* Loads at most one segment. A fault is left to the batch that needs those rows. */
void rc_jpeg_cache_load(rc_jpeg_cache *self);

#endif
