/* Which of an index's rows and stamps are on the device, and the loading of more. Each stream's
 * rows, and its stamps, are cut into cache segments of whole episodes. Rows for which a GPU has no
 * room are held in the host's cache, pinned, while that has room. */
#ifndef RC_ENGINE_ROWS_RESIDENCY_H
#define RC_ENGINE_ROWS_RESIDENCY_H

#include "daemon/engine/rows/staging.h"

typedef enum rc_content { RC_CONTENT_ROWS, RC_CONTENT_STAMPS } rc_content;

typedef struct rc_residence {
    const rc_segment *segment; /* NULL for a clock without stamps */
    const rc_segment *on_host; /* the same in the host's cache; NULL on the CPU and for stamps */
    size_t offset;
} rc_residence;

/* Where the frames of JPEGs come from. */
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
    rc_cache *cache, *host_cache; /* the second is NULL on the CPU */
    const rc_index *index;
    int32_t stream_count;
    rc_residence *residences; /* [episode][stream][content] */
    struct rc_shard *shards;  /* narrow rows first: they give the most windows for their bytes */
    size_t shard_count;
    size_t bytes; /* of them all, without decoded frames */
    rc_frame_source frame_source;
    bool leaves_jpegs; /* there are too many for their frames to get shards */
    /* A pass tries each shard once. The next starts when the cache has changed. */
    size_t next_shard;
    uint64_t pass_version;
    struct {
        struct rc_shard *shard; /* NULL between segments */
        bool on_host;
        char *memory;
        int32_t episode, row; /* that come next */
    } load;
    bool has_complained, has_stopped; /* for a fault that is not the data's, loading stops */
} rc_residency;

/* Close it after a failure too. */
bool rc_residency_open(rc_residency *residency, const rc_engine *engine, const rc_index *index,
                       const rc_spec *spec, rc_arena *arena, rc_error *error);
void rc_residency_close(rc_residency *residency);

/* Adds shards for the frames of the spec's JPEGs, after all others. Call it before any loading. */
bool rc_residency_add_jpegs(rc_residency *residency, const rc_spec *spec, rc_frame_source source,
                            rc_arena *arena, rc_error *error);

static inline rc_residence *rc_residency_entry(const rc_residency *residency, int32_t episode,
                                               int32_t stream, rc_content content) {
    return &residency
                ->residences[((size_t)episode * residency->stream_count + stream) * 2 + content];
}

/* The device address, or NULL. Valid from rc_cache_enter to rc_cache_leave. */
static inline const void *rc_residency_find(const rc_residency *residency, int32_t episode,
                                            int32_t stream, rc_content content) {
    const rc_residence *place = rc_residency_entry(residency, episode, stream, content);
    const char *memory = place->segment ? rc_segment_memory(place->segment) : NULL;
    return memory ? memory + place->offset : NULL;
}

/* rc_staging_add_rows, from the host's cache if they are there. The caller stays inside that cache
 * too, until it has waited for the queue. */
bool rc_residency_stage(const rc_residency *residency, rc_staging *staging, int32_t episode,
                        int32_t stream, rc_rows rows, const void **on_device, rc_error *error);

/* warming.c. Call the next two only when this has said yes. */
bool rc_residency_can_load(rc_residency *residency);
bool rc_residency_decodes_next(const rc_residency *residency);

/* Loads at most as much as `staging` holds, which is at least one row of any output. */
void rc_residency_load(rc_residency *residency, rc_staging *staging);

/* Gives up a segment that is partly loaded. Others may be waiting for its room. */
void rc_residency_pause(rc_residency *residency);

bool rc_residency_is_whole(const rc_residency *residency);

#endif
