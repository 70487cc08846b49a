/* What the caches hold of an index, and the loading of more. A shard is a run of one stream's rows,
 * stamps or packets, and fills one segment of a cache. Shards are loaded in this order:
 *
 * 1. Stamps and rows, of whole episodes, on the device. Rows for which a GPU has no room are held
 * in the host's cache, pinned, while that has room.
 * 2. The packets that the back end's decoder takes, in the host's cache.
 * 3. The frames that it makes of them, on the device. */
#pragma once

#include "daemon/engine/rows/packet_shards.h"
#include "daemon/engine/rows/staging.h"

typedef enum rc_content { RC_CONTENT_ROWS, RC_CONTENT_STAMPS } rc_content;

typedef struct rc_cached_rows {
    const rc_segment *segment; /* NULL for a clock without stamps */
    const rc_segment *on_host; /* the same in the host's cache; NULL on the CPU and for stamps */
    size_t offset;
} rc_cached_rows;

/* The back end's decoder. */
typedef struct rc_frame_source {
    /* Returns when they are at `pixels`, on the device. */
    bool (*decode)(void *context, int32_t episode, int32_t stream, rc_rows rows, uint8_t *pixels,
                   rc_error *error);
    void *context;
    size_t most_bytes; /* of frames in a call; at least one frame */
    const char *name;  /* decoders of one name give the same pixels */
} rc_frame_source;

/* Starts out zeroed, and may be closed in that state. */
typedef struct rc_residency {
    const rc_engine *engine;
    const rc_index *index;
    int32_t stream_count;
    rc_cached_rows *entries;   /* [episode][stream][content] */
    rc_packet_shards *packets; /* [stream] */
    struct rc_shard *shards;   /* in the order of loading */
    size_t shard_count;
    size_t bytes; /* of all stamps and rows */
    rc_frame_source frame_source;
    bool leaves_frames; /* there are too many for them to get shards */
    /* A sweep tries each shard once. The next starts when a cache has changed. */
    size_t next_shard;
    uint64_t sweep_version;
    struct {
        struct rc_shard *shard; /* NULL between segments */
        bool on_host;
        char *memory;
        int32_t episode, row; /* that come next */
    } load;
    bool has_complained[2]; /* of rows, and of packets */
    bool has_stopped;       /* for a fault that is not the data's */
} rc_residency;

/* Close it after a failure too. */
bool rc_residency_open(rc_residency *residency, const rc_engine *engine, const rc_index *index,
                       const rc_spec *spec, rc_arena *arena, rc_error *error);
void rc_residency_close(rc_residency *residency);

/* Adds the shards of packets and of their frames. Call it before any loading. */
bool rc_residency_add_frames(rc_residency *residency, const rc_spec *spec, rc_frame_source source,
                             rc_arena *arena, rc_error *error);

static inline rc_cached_rows *rc_residency_entry(const rc_residency *residency, int32_t episode,
                                                 int32_t stream, rc_content content) {
    return &residency->entries[((size_t)episode * residency->stream_count + stream) * 2 + content];
}

/* The device address, or NULL. Valid from rc_cache_enter to rc_cache_leave. */
static inline const void *rc_residency_find(const rc_residency *residency, int32_t episode,
                                            int32_t stream, rc_content content) {
    const rc_cached_rows *entry = rc_residency_entry(residency, episode, stream, content);
    const char *memory = entry->segment ? rc_segment_memory(entry->segment) : NULL;
    return memory ? memory + entry->offset : NULL;
}

/* rc_staging_add_rows, from the host's cache if they are there. The caller stays inside that cache
 * too, until it has waited for the queue. */
bool rc_residency_stage(const rc_residency *residency, rc_staging *staging, int32_t episode,
                        int32_t stream, rc_rows rows, const void **on_device, rc_error *error);

bool rc_residency_can_load(rc_residency *residency);

/* Loads a little, so that batches can come in between: a shard of packets, or as much as `staging`
 * holds, which is at least one row of any output. A fault is left to the batch that needs the rows.
 */
void rc_residency_load(rc_residency *residency, rc_staging *staging);

/* Gives up a segment that is partly loaded. Others may be waiting for its room. */
void rc_residency_pause(rc_residency *residency);

/* Whether all stamps, rows and frames are on the device. */
bool rc_residency_is_whole(const rc_residency *residency);
