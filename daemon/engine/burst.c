/* Fills a list of slots. */
#include "daemon/engine/feed.h"
#include "daemon/engine/feed_parts.h"
#include "daemon/engine/frames/augment.h"
#include "daemon/engine/tuner.h"

#include <inttypes.h>

/* Of rows from the files. The bus rests between bursts, but a burst's first batch waits for its
 * last. */
enum { STREAMED_BURST_BYTES = 256 << 20 };

uint32_t rc_feed_burst(rc_feed *feed) {
    if (rc_feed_can_warm(feed))
        return 1;
    uint32_t most = rc_frames_burst(&feed->frames, feed->ring.slots);
    if (rc_residency_is_whole(&feed->residency))
        return most;
    /* The client takes one half of the slots while the other is filled. */
    uint32_t half = (feed->ring.slots + 1) / 2;
    most = half < most ? half : most;
    size_t bytes = feed->staging_count > 1 ? STREAMED_BURST_BYTES : feed->stagings->bytes;
    size_t batches = bytes / feed->planner.sample_bytes / feed->batch_size;
    return batches > most ? most : batches ? (uint32_t)batches : 1;
}

/* Its `sample` is the anchor itself, which need not be a sample's. */
static bool find_anchor(const rc_index *index, rc_wire_anchor wanted, rc_sample_id *id,
                        rc_error *error) {
    if (wanted.episode_index >= (uint64_t)index->episode_count)
        return rc_fail(error, RC_ERROR_USAGE, "there is no episode %" PRId64 "; there are %d",
                       (int64_t)wanted.episode_index, index->episode_count);
    const rc_episode *episode = &index->episodes[wanted.episode_index];
    int32_t anchor = rc_episode_anchor(episode, wanted.frame_index);
    *id = (rc_sample_id){(int32_t)wanted.episode_index, anchor};
    return anchor >= 0 ||
           rc_fail(error, RC_ERROR_USAGE,
                   "episode %" PRIu64 " (%s) has no anchor at frame %" PRId64 "; it has %d anchors",
                   wanted.episode_index, episode->name, (int64_t)wanted.frame_index,
                   episode->anchors.clock.count);
}

static bool draw(rc_feed *feed, const rc_fill *fill, rc_error *error) {
    if (!fill->anchors)
        rc_sampler_draw(feed->sampler, fill->seed, fill->epoch, fill->first, fill->count,
                        feed->drawn);
    for (uint32_t i = 0; fill->anchors && i < fill->count; i++)
        if (!find_anchor(&feed->index, fill->anchors[i], &feed->drawn[i], error))
            return false;
    return true;
}

static void count_samples(const rc_feed *feed, uint64_t samples) {
    uint64_t sample_bytes = 0;
    for (uint32_t i = 0; i < feed->schema.tensor_count; i++)
        sample_bytes += rc_tensor_sample_bytes(&feed->schema.tensors[i]);
    rc_meter_add(feed->engine->meter, RC_COUNT_SAMPLES, samples);
    rc_meter_add(feed->engine->meter, RC_COUNT_BATCH_BYTES, samples * sample_bytes);
}

static bool add_sample(rc_feed *feed, const rc_fill *fill, uint32_t batch_index, rc_error *error) {
    rc_sample_id id = feed->drawn[batch_index];
    rc_frame_sample sample = {
        .episode = id.episode,
        .anchor = fill->anchors
                      ? id.sample
                      : rc_episode_sample_anchor(&feed->index.episodes[id.episode], id.sample),
        .slot = rc_ring_slot(&feed->ring, fill->slot),
        .batch_index = (int32_t)batch_index,
    };
    if (!rc_planner_add(&feed->planner, id.episode, sample.anchor, sample.slot, sample.batch_index,
                        &sample.from_files, error))
        return false;
    if (feed->frames.per_sample > 0) {
        sample.key = fill->anchors
                         ? rc_augment_key_of_anchor(id.episode, sample.anchor)
                         : rc_augment_key(fill->seed, fill->epoch,
                                          (fill->first + batch_index) % feed->index.samples);
        if (!rc_frames_add(&feed->frames, &sample, error))
            return false;
    }
    feed->samples++;
    feed->samples_from_files += sample.from_files;
    return true;
}

typedef struct burst {
    rc_feed *feed;
    bool settled; /* the cache is as full as it gets, so plans are like those to come */
    size_t samples_left;
    int plans; /* begun so far */
} burst;

static bool begin_plan(burst *b, rc_error *error) {
    rc_feed *feed = b->feed;
    rc_staging *staging = &feed->stagings[b->plans % feed->staging_count];
    if (!rc_engine_goes_on(feed->engine, error) ||
        (b->plans++ >= feed->staging_count && !rc_staging_wait(staging, error)))
        return false;
    rc_planner_begin(&feed->planner, staging, b->samples_left);
    return true;
}

static bool launch_plan(const burst *b, rc_error *error) {
    rc_feed *feed = b->feed;
    const rc_backend *device = feed->engine->device.backend;
    rc_queue *queue = feed->planner.staging->queue;
    rc_plan plan;
    if (!rc_planner_finish(&feed->planner, &plan, error))
        return false;
    rc_meter_enter(feed->engine->meter, RC_PHASE_KERNELS);
    if (feed->kernel == RC_KERNEL_AUTO && b->settled &&
        !rc_choose_kernel(device, queue, feed->gatherer, plan, feed->label, &feed->kernel, error))
        return false;
    return device->ops->gather(queue, feed->gatherer, plan, rc_feed_kernel(feed), error);
}

static bool queue_gathers(burst *b, const rc_fill *fills, rc_error *error) {
    rc_feed *feed = b->feed;
    if (!begin_plan(b, error))
        return false;
    for (const rc_fill *fill = fills; fill; fill = fill->next) {
        if (!draw(feed, fill, error))
            return false;
        for (uint32_t i = 0; i < fill->count; i++, b->samples_left--) {
            bool has_room = rc_planner_has_room(&feed->planner) ||
                            (launch_plan(b, error) && begin_plan(b, error));
            if (!has_room || !add_sample(feed, fill, i, error))
                return false;
        }
    }
    return launch_plan(b, error);
}

static bool queue_ops(rc_feed *feed, const rc_fill *fills, rc_error *error) {
    const rc_backend_ops *ops = feed->engine->device.backend->ops;
    rc_queue *queue = feed->stagings->queue;
    bool ok = true;
    ops->time(queue, true);
    for (const rc_fill *fill = fills; ok && fill; fill = fill->next)
        ok = rc_op_runner_queue(&feed->ops, queue, rc_ring_slot(&feed->ring, fill->slot),
                                fill->count, error);
    ops->time(queue, false);
    return ok;
}

bool rc_feed_fill(rc_feed *feed, rc_fill *fills, rc_error *error) {
    rc_cache *device = feed->engine->device.cache, *host = feed->engine->host.cache;
    size_t samples = 0;
    for (const rc_fill *fill = fills; fill; fill = fill->next)
        samples += fill->count;
    burst b = {feed, !rc_feed_can_warm(feed), samples, 0};
    rc_cache_enter(device);
    if (host != device)
        rc_cache_enter(host);
    rc_frames_begin(&feed->frames);
    bool ok = queue_gathers(&b, fills, error) &&
              rc_frames_write(&feed->frames, &feed->samples_from_files, error);
    /* It waits after a failure too: queued work may still read the cache and write the payloads. */
    for (int i = 1; i < feed->staging_count && i < b.plans; i++)
        ok = rc_staging_wait(&feed->stagings[i], ok ? error : NULL) && ok;
    ok = ok && (!feed->ops.jobs || queue_ops(feed, fills, error));
    for (rc_fill *fill = fills; ok && fill; fill = fill->next)
        ok = rc_ring_deliver(&feed->ring, feed->stagings->queue, fill->slot, &fill->payload, error);
    ok = rc_staging_wait(feed->stagings, ok ? error : NULL) && ok;
    if (host != device)
        rc_cache_leave(host);
    rc_cache_leave(device);
    if (ok)
        count_samples(feed, samples);
    rc_meter_enter(feed->engine->meter, RC_PHASE_IDLE);
    return ok;
}
