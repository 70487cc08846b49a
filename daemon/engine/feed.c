#include "daemon/engine/feed.h"

#include "daemon/base/log.h"
#include "daemon/base/text.h"
#include "daemon/engine/augment.h"
#include "daemon/engine/frames.h"
#include "daemon/engine/op_runner.h"
#include "daemon/engine/planner.h"
#include "daemon/engine/ring.h"
#include "daemon/engine/tuner.h"
#include "daemon/numbers/statistics.h"
#include "daemon/sampler/sampler.h"
#include "proto/endpoint.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STAGING_BYTES = 16 << 20, STAGING_SHARE_OF_BUDGET = 16 };
enum { MEMORY_TRIES = 40, MEMORY_PAUSE_US = 25000 };

struct rc_feed {
    rc_engine *engine; /* points at the next */
    rc_engine metered;
    const char *label;
    rc_arena arena;
    rc_spec spec;
    rc_index index;
    rc_designs designs;
    rc_statistics *statistics;
    rc_schema schema;
    rc_sampler *sampler;
    rc_sample_id *drawn; /* one batch */
    uint32_t batch_size;
    rc_residency residency;
    rc_staging staging;
    rc_planner planner;
    rc_frames frames;
    rc_op_runner ops;
    rc_ring ring;
    rc_gatherer *gatherer;
    rc_kernel kernel;                     /* RC_KERNEL_AUTO until it has been measured */
    uint64_t samples, samples_from_files; /* made so far */
    rc_wire_opened description;
};

static bool check_request(const rc_engine *engine, const rc_wire_open *request, rc_error *error) {
    const rc_backend *device = engine->device.backend;
    if (request->slots > RC_MAX_SLOTS)
        return rc_fail(error, RC_ERROR_USAGE, "slots must be at most %d", RC_MAX_SLOTS);
    if (request->spec.size > RC_MAX_SPEC_BYTES)
        return rc_fail(error, RC_ERROR_SPEC, "%s is larger than %s", request->spec_name,
                       rc_size_text(RC_MAX_SPEC_BYTES).text);
    if (request->delivery != RC_DELIVER_GPU_SLOTS ||
        (device->is_gpu && memcmp(device->uuid, request->gpu_uuid, sizeof device->uuid) == 0))
        return true;
    char wanted[RC_UUID_TEXT_SIZE], own[RC_UUID_TEXT_SIZE] = "the CPU";
    rc_uuid_text(request->gpu_uuid, wanted);
    if (device->is_gpu)
        rc_uuid_text(device->uuid, own);
    return rc_fail(error, RC_ERROR_DEVICE,
                   "batches are wanted on %s, but this daemon runs on %s; use that GPU's daemon",
                   wanted, own);
}

static bool open_sampler(rc_feed *feed, rc_stride stride, bool shuffle, rc_error *error) {
    const rc_index *index = &feed->index;
    stride.samples = index->samples;
    if (rc_steps_per_epoch(&stride) == 0)
        return rc_fail(error, RC_ERROR_USAGE,
                       "with drop_last, %" PRIu64 " samples do not fill one step of %u ranks at "
                       "batch size %u",
                       index->samples, stride.world, stride.batch_size);
    rc_sampler_episode *episodes =
        rc_arena_array(&feed->arena, (size_t)index->episode_count, sizeof *episodes);
    feed->drawn = rc_arena_array(&feed->arena, feed->batch_size, sizeof *feed->drawn);
    if (!episodes || !feed->drawn)
        return rc_fail_memory(error);
    for (int32_t i = 0; i < index->episode_count; i++)
        episodes[i] = (rc_sampler_episode){index->episodes[i].item, index->episodes[i].samples};
    return rc_sampler_open(episodes, index->episode_count, index->weights, feed->spec.item_count,
                           shuffle, &feed->sampler, error);
}

static bool open_statistics(rc_feed *feed, rc_progress *progress, rc_error *error) {
    rc_meter_enter(feed->engine->meter, RC_STAGE_STATISTICS);
    rc_census_tools tools = {feed->engine->store, feed->engine->pool, progress};
    return rc_statistics_open(&feed->designs, tools, true, &feed->statistics, error) &&
           rc_statistics_scale(feed->statistics, &feed->index, error);
}

static bool open_buffers(rc_feed *feed, const rc_wire_open *request, rc_error *error) {
    rc_engine *engine = feed->engine;
    size_t budget = rc_cache_limit(engine->device.cache), host = rc_cache_limit(engine->host.cache);
    size_t staging = (budget < host ? budget : host) / STAGING_SHARE_OF_BUDGET;
    staging = (staging < STAGING_BYTES ? staging : STAGING_BYTES) + feed->planner.sample_bytes +
              feed->frames.load.largest_raw;
    /* A loader that has just been closed may not have given its memory back yet. */
    for (int tries = 1;; tries++) {
        if (rc_op_runner_open(&feed->ops, engine, feed->schema.chains,
                              feed->schema.recipe.output_count, feed->batch_size, error) &&
            rc_staging_open(&feed->staging, engine, staging, error) &&
            rc_frames_open_buffers(&feed->frames, feed->staging.queue, error) &&
            rc_ring_open(&feed->ring, engine, (rc_delivery)request->delivery,
                         feed->schema.slot_bytes, request->slots, error))
            return true;
        rc_frames_close_buffers(&feed->frames);
        rc_staging_close(&feed->staging);
        rc_op_runner_close(&feed->ops);
        if (error->status != RC_ERROR_RESOURCE || tries == MEMORY_TRIES)
            return false;
        usleep(MEMORY_PAUSE_US);
    }
}

static bool open_device(rc_feed *feed, const rc_wire_open *request, rc_error *error) {
    rc_tier device = feed->engine->device;
    rc_meter_enter(feed->engine->meter, RC_STAGE_PLAN);
    return rc_planner_init(&feed->planner, &feed->index, &feed->schema, &feed->residency,
                           &feed->staging, &feed->arena, error) &&
           rc_frames_open(&feed->frames, feed->engine, &feed->designs, &feed->schema.cameras,
                          &feed->residency, feed->batch_size, error) &&
           open_buffers(feed, request, error) &&
           rc_op_runner_load(&feed->ops, feed->engine, error) &&
           rc_residency_open(&feed->residency, device.cache, &feed->index, &feed->spec,
                             &feed->arena, error) &&
           device.backend->ops->gatherer_open(device.backend, &feed->schema.recipe, &feed->gatherer,
                                              error);
}

static bool describe(rc_feed *feed, rc_error *error) {
    const rc_index *index = &feed->index;
    rc_wire_episode *episodes =
        rc_arena_array(&feed->arena, (size_t)index->episode_count, sizeof *episodes);
    if (!episodes)
        return rc_fail_memory(error);
    for (int32_t i = 0; i < index->episode_count; i++) {
        const rc_episode *episode = &index->episodes[i];
        episodes[i] = (rc_wire_episode){.dataset = (uint32_t)episode->item,
                                        .length = (uint32_t)episode->anchors.clock.count,
                                        .samples = (uint32_t)episode->samples,
                                        .file = episode->file->path,
                                        .name = episode->name,
                                        .task = episode->task};
    }
    feed->description = (rc_wire_opened){.samples = index->samples,
                                         .fingerprint = index->fingerprint,
                                         .slots = feed->ring.slots,
                                         .slot_bytes = feed->ring.slot_bytes,
                                         .ring_bytes = rc_ring_mapping(&feed->ring)->bytes,
                                         .tensor_count = feed->schema.tensor_count,
                                         .episode_count = (uint32_t)index->episode_count,
                                         .warning_count = (uint32_t)index->warnings.count,
                                         .tensors = feed->schema.tensors,
                                         .episodes = episodes,
                                         .warnings = index->warnings.names};
    for (size_t i = 0; i < index->warnings.count; i++)
        rc_log("%s: warning: %s", feed->label, index->warnings.names[i]);
    rc_log("%s: %s has %" PRIu64 " samples in %d episodes; %u slots of %s", feed->label,
           feed->spec.name, index->samples, index->episode_count, feed->ring.slots,
           rc_size_text(feed->ring.slot_bytes).text);
    if (feed->frames.rounds.decoder)
        rc_log("%s: JPEGs are decoded by %s", feed->label, feed->frames.rounds.decoder->name);
    return true;
}

bool rc_feed_open(rc_engine *engine, const rc_wire_open *request, const char *label,
                  rc_progress *progress, rc_meter *meter, rc_feed **opened, rc_error *error) {
    rc_stride stride = {0, request->batch_size, request->rank, request->world, request->drop_last};
    if (!rc_stride_check(&stride, error) || !check_request(engine, request, error))
        return false;
    rc_feed *feed = calloc(1, sizeof *feed);
    if (!feed)
        return rc_fail_memory(error);
    feed->metered = *engine;
    feed->metered.meter = meter;
    feed->engine = &feed->metered;
    feed->label = label;
    feed->batch_size = request->batch_size;
    feed->kernel = engine->kernel;
    rc_meter_enter(meter, RC_STAGE_INDEX);
    bool ok = rc_spec_parse(request->spec.data, request->spec.size, request->spec_name,
                            request->base_dir, &feed->spec, error) &&
              rc_index_build(engine->store, &feed->spec, progress, &feed->index, error) &&
              rc_designs_open(&feed->spec, &feed->index, &feed->arena, &feed->designs, error) &&
              rc_schema_build(&feed->designs, &feed->index, engine->store, feed->batch_size,
                              &feed->arena, &feed->schema, error) &&
              open_sampler(feed, stride, request->shuffle, error) &&
              open_statistics(feed, progress, error) && open_device(feed, request, error) &&
              describe(feed, error);
    rc_meter_enter(meter, RC_STAGE_IDLE);
    if (ok)
        *opened = feed;
    else
        rc_feed_close(feed);
    return ok;
}

static rc_kernel kernel_in_use(const rc_feed *feed) {
    return feed->kernel == RC_KERNEL_AUTO ? RC_KERNEL_OPTIMIZED : feed->kernel;
}

void rc_feed_close(rc_feed *feed) {
    if (!feed)
        return;
    if (feed->samples > 0)
        rc_log("%s: made %" PRIu64 " samples with the %s kernel, %" PRIu64 " of them wholly from "
               "the cache",
               feed->label, feed->samples, rc_kernel_name(kernel_in_use(feed)),
               feed->samples - feed->samples_from_files);
    if (feed->frames.rounds.decoded > 0)
        rc_log("%s: decoded %" PRIu64 " JPEGs", feed->label, feed->frames.rounds.decoded);
    rc_frames_close(&feed->frames);
    rc_staging_close(&feed->staging);
    rc_op_runner_close(&feed->ops);
    if (feed->gatherer)
        feed->engine->device.backend->ops->gatherer_close(feed->gatherer);
    rc_ring_close(&feed->ring);
    rc_residency_close(&feed->residency);
    rc_sampler_close(feed->sampler);
    rc_statistics_close(feed->statistics);
    rc_store_forget(feed->engine->store);
    rc_index_free(&feed->index);
    rc_spec_free(&feed->spec);
    rc_arena_free(&feed->arena);
    free(feed);
}

const rc_wire_opened *rc_feed_description(const rc_feed *feed) {
    return &feed->description;
}

bool rc_feed_statistics(rc_feed *feed, const char **text, rc_error *error) {
    rc_meter_enter(feed->engine->meter, RC_STAGE_STATISTICS);
    bool ok = rc_statistics_text(feed->statistics, text, error);
    rc_meter_enter(feed->engine->meter, RC_STAGE_IDLE);
    return ok;
}

int rc_feed_ring_fd(const rc_feed *feed) {
    return rc_ring_mapping(&feed->ring)->fd;
}

bool rc_feed_can_warm(rc_feed *feed) {
    return rc_residency_can_load(&feed->residency) || rc_jpeg_cache_can_load(&feed->frames.jpegs);
}

void rc_feed_warm(rc_feed *feed) {
    rc_meter_enter(feed->engine->meter, RC_STAGE_READ);
    if (rc_residency_can_load(&feed->residency))
        rc_residency_load(&feed->residency, &feed->staging);
    else
        rc_jpeg_cache_load(&feed->frames.jpegs);
    rc_meter_enter(feed->engine->meter, RC_STAGE_IDLE);
}

uint32_t rc_feed_burst(rc_feed *feed) {
    if (rc_feed_can_warm(feed))
        return 1;
    size_t staged = feed->staging.bytes / feed->planner.sample_bytes / feed->batch_size;
    uint32_t most = rc_frames_burst(&feed->frames, feed->ring.slots);
    if (staged > most || rc_residency_is_whole(&feed->residency))
        return most;
    return staged ? (uint32_t)staged : 1;
}

static bool find_frame(const rc_index *index, rc_wire_frame frame, rc_sample_id *id,
                       rc_error *error) {
    if (frame.episode_index >= (uint64_t)index->episode_count)
        return rc_fail(error, RC_ERROR_USAGE, "there is no episode %" PRId64 "; there are %d",
                       (int64_t)frame.episode_index, index->episode_count);
    const rc_episode *episode = &index->episodes[frame.episode_index];
    int32_t anchor = rc_episode_anchor(episode, frame.frame_index);
    *id = (rc_sample_id){(int32_t)frame.episode_index, anchor - episode->first_anchor};
    return anchor >= 0 ||
           rc_fail(error, RC_ERROR_USAGE,
                   "episode %" PRIu64 " (%s) has no anchor at frame %" PRId64 "; it has %d anchors",
                   frame.episode_index, episode->name, (int64_t)frame.frame_index,
                   episode->anchors.clock.count);
}

static bool draw(rc_feed *feed, const rc_fill *fill, rc_error *error) {
    if (!fill->frames)
        rc_sampler_draw(feed->sampler, fill->seed, fill->epoch, fill->first, fill->count,
                        feed->drawn);
    for (uint32_t i = 0; fill->frames && i < fill->count; i++)
        if (!find_frame(&feed->index, fill->frames[i], &feed->drawn[i], error))
            return false;
    return true;
}

static bool launch(rc_feed *feed, bool settled, rc_error *error) {
    const rc_backend *device = feed->engine->device.backend;
    rc_queue *queue = feed->staging.queue;
    rc_plan plan;
    if (!rc_planner_finish(&feed->planner, &plan, error) ||
        !rc_health_rehearse(feed->engine->health, &plan, error))
        return false;
    rc_meter_enter(feed->engine->meter, RC_STAGE_KERNELS);
    /* While the cache fills, plans are not like those to come. */
    if (feed->kernel == RC_KERNEL_AUTO && settled &&
        !rc_choose_kernel(device, queue, feed->gatherer, plan, feed->label, &feed->kernel, error))
        return false;
    return device->ops->gather(queue, feed->gatherer, plan, kernel_in_use(feed), error);
}

static bool finish(rc_feed *feed, rc_error *error) {
    double seconds = 0;
    rc_meter_enter(feed->engine->meter, RC_STAGE_KERNELS);
    bool ok = feed->engine->device.backend->ops->wait(feed->staging.queue, &seconds, error);
    rc_meter_add(feed->engine->meter, RC_COUNT_KERNEL_NS, (uint64_t)(seconds * 1e9));
    return ok;
}

static void count_batches(const rc_feed *feed, const rc_fill *fills) {
    uint64_t samples = 0, sample_bytes = 0;
    for (; fills; fills = fills->next)
        samples += fills->count;
    for (uint32_t i = 0; i < feed->schema.tensor_count; i++)
        sample_bytes += rc_tensor_sample_bytes(&feed->schema.tensors[i]);
    rc_meter_add(feed->engine->meter, RC_COUNT_SAMPLES, samples);
    rc_meter_add(feed->engine->meter, RC_COUNT_BATCH_BYTES, samples * sample_bytes);
}

static bool add_sample(rc_feed *feed, const rc_fill *fill, uint32_t place, rc_error *error) {
    rc_sample_id id = feed->drawn[place];
    rc_frame_sample sample = {
        .episode = id.episode,
        .anchor = feed->index.episodes[id.episode].first_anchor + id.sample,
        .slot = rc_ring_slot(&feed->ring, fill->slot),
        .place = (int32_t)place,
    };
    bool from_files = false;
    if (!rc_planner_add(&feed->planner, id.episode, sample.anchor, sample.slot, sample.place,
                        &from_files, error))
        return false;
    if (feed->frames.per_sample > 0) {
        sample.key = fill->frames ? rc_augment_key_of_anchor(id.episode, sample.anchor)
                                  : rc_augment_key(fill->seed, fill->epoch,
                                                   (fill->first + place) % feed->index.samples);
        if (!rc_frames_add(&feed->frames, &sample, &from_files, error))
            return false;
    }
    feed->samples++;
    feed->samples_from_files += from_files;
    return true;
}

static bool queue_fills(rc_feed *feed, rc_fill *fills, bool settled, rc_error *error) {
    rc_planner *planner = &feed->planner;
    rc_queue *queue = feed->staging.queue;
    rc_planner_begin(planner);
    for (const rc_fill *fill = fills; fill; fill = fill->next) {
        if (!draw(feed, fill, error))
            return false;
        for (uint32_t i = 0; i < fill->count; i++) {
            if (!rc_planner_has_room(planner)) {
                if (!launch(feed, settled, error) || !finish(feed, error))
                    return false;
                rc_planner_begin(planner);
            }
            if (!add_sample(feed, fill, i, error))
                return false;
        }
    }
    if (!launch(feed, settled, error) || !rc_frames_write(&feed->frames, error))
        return false;
    for (rc_fill *fill = fills; fill; fill = fill->next)
        if (!rc_op_runner_queue(&feed->ops, queue, rc_ring_slot(&feed->ring, fill->slot),
                                fill->count, error) ||
            !rc_ring_deliver(&feed->ring, queue, fill->slot, &fill->payload, error))
            return false;
    return true;
}

bool rc_feed_fill(rc_feed *feed, rc_fill *fills, rc_error *error) {
    rc_tier device = feed->engine->device;
    bool settled = !rc_feed_can_warm(feed);
    rc_cache_enter(device.cache);
    rc_frames_begin(&feed->frames);
    bool ok = queue_fills(feed, fills, settled, error);
    rc_frames_end(&feed->frames);
    /* After a failure too: queued work may still read the cache and write the payloads. */
    ok = finish(feed, ok ? error : NULL) && ok;
    rc_cache_leave(device.cache);
    if (ok)
        count_batches(feed, fills);
    rc_meter_enter(feed->engine->meter, RC_STAGE_IDLE);
    return ok;
}
