/* Sizes and allocates a feed's buffers. */
#include "daemon/engine/feed_memory.h"

#include <sys/param.h>
#include <unistd.h>

enum { STAGING_BYTES = 16 << 20, STAGING_SHARE = 16 };

/* Rows that stream get two larger buffers: each buffer's worth is a turn on the GPU. */
enum { STREAMING_BYTES = 64 << 20, STREAMING_BATCH_BYTES = 1 << 20 };

enum { MEMORY_TRIES = 40, MEMORY_PAUSE_US = 25000 };

/* Enough for the plans of all slots, or to load all of the data. */
static size_t useful_staging_bytes(const rc_feed *feed, uint32_t slots) {
    size_t samples = (size_t)(slots ? slots : RC_MAX_SLOTS) * feed->batch_size;
    size_t plans = MIN(feed->planner.sample_bytes, STREAMING_BYTES) * samples;
    return MAX(plans, feed->residency.bytes);
}

static bool open_stagings(rc_feed *feed, uint32_t slots, rc_error *error) {
    rc_engine *engine = feed->engine;
    rc_cache_use use = rc_cache_look(engine->device.cache);
    size_t share = MIN(engine->device.spare, engine->host.spare) / STAGING_SHARE;
    size_t useful = useful_staging_bytes(feed, slots);
    share = MIN(share, useful);
    bool streams = engine->device.backend->is_gpu && share >= STREAMING_BATCH_BYTES &&
                   feed->residency.bytes > use.limit - use.reserved &&
                   feed->planner.sample_bytes * feed->batch_size >= STREAMING_BATCH_BYTES;
    size_t most = streams ? STREAMING_BYTES : STAGING_BYTES;
    size_t bytes = MIN(share, most) + feed->planner.sample_bytes + feed->frames.load.largest_read;
    feed->staging_count = streams ? 2 : 1;
    for (int i = 0; i < feed->staging_count; i++)
        if (!rc_staging_open(&feed->stagings[i], engine, bytes, error))
            return false;
    return true;
}

static bool open_gatherer(rc_feed *feed, rc_error *error) {
    rc_tier device = feed->engine->device;
    const rc_backend_ops *ops = device.backend->ops;
    return rc_buffer_open(&feed->gatherer_memory, device, RC_BUFFER_COUNTED,
                          ops->gatherer_bytes(&feed->schema.recipe), error) &&
           ops->gatherer_open(device.backend, &feed->schema.recipe, &feed->gatherer, error);
}

/* The ring comes last, since it makes do with what is left. */
static bool try_allocating(rc_feed *feed, const rc_wire_open *request, rc_error *error) {
    rc_engine *engine = feed->engine;
    rc_engine_begin_allocating(engine);
    bool ok = rc_engine_goes_on(engine, error) &&
              rc_op_runner_open(&feed->ops, engine, feed->schema.chains,
                                feed->schema.recipe.output_count, feed->batch_size, error) &&
              open_stagings(feed, request->slots, error) && open_gatherer(feed, error) &&
              rc_frames_open_buffers(&feed->frames, feed->stagings->queue, error) &&
              rc_ring_open(&feed->ring, engine, (rc_delivery)request->delivery,
                           feed->schema.slot_bytes, request->slots, error);
    if (!ok)
        rc_feed_deallocate(feed);
    rc_engine_end_allocating(engine);
    return ok;
}

bool rc_feed_allocate(rc_feed *feed, const rc_wire_open *request, rc_error *error) {
    /* A loader that has just been closed may not have given its memory back yet. */
    for (int tries = 1; !try_allocating(feed, request, error); tries++) {
        if (error->status != RC_ERROR_RESOURCE || tries == MEMORY_TRIES)
            return false;
        usleep(MEMORY_PAUSE_US);
    }
    return true;
}

void rc_feed_deallocate(rc_feed *feed) {
    rc_frames_close_buffers(&feed->frames);
    for (int i = 0; i < feed->staging_count; i++)
        rc_staging_close(&feed->stagings[i]);
    rc_op_runner_close(&feed->ops);
    if (feed->gatherer)
        feed->engine->device.backend->ops->gatherer_close(feed->gatherer);
    feed->gatherer = NULL;
    rc_buffer_close(&feed->gatherer_memory);
    rc_ring_close(&feed->ring);
}
