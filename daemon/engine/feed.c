#include "daemon/base/log.h"

#include "daemon/base/text.h"
#include "daemon/dataset/index/build.h"
#include "daemon/dataset/index/files.h"
#include "daemon/engine/feed.h"

#include "daemon/engine/feed_memory.h"
#include "daemon/engine/fingerprints.h"
#include "proto/endpoint.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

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

/* The train part of a validation may be indexed much later, and must get the same files. */
static bool open_index(rc_feed *feed, rc_progress *progress, rc_error *error) {
    feed->diagnostics.arena = &feed->arena;
    return rc_index_build(feed->engine->store, &feed->spec, progress, &feed->index,
                          &feed->diagnostics, error) &&
           rc_index_listing(&feed->index, &feed->spec, &feed->arena, &feed->spec.listing, error);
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
    rc_meter_enter(feed->engine->meter, RC_PHASE_STATISTICS);
    rc_statistics_tools tools = {feed->engine->store, feed->engine->pool, progress};
    return rc_statistics_open(&feed->plans, tools, true, &feed->statistics, error) &&
           rc_statistics_scale(feed->statistics, &feed->diagnostics, error);
}

static bool open_device(rc_feed *feed, const rc_wire_open *request, rc_error *error) {
    rc_meter_enter(feed->engine->meter, RC_PHASE_PLAN);
    rc_frames_open(&feed->frames, feed->engine, &feed->plans, &feed->schema.cameras,
                   &feed->residency, feed->batch_size);
    return rc_planner_init(&feed->planner, &feed->index, &feed->schema, &feed->residency,
                           &feed->arena, error) &&
           rc_residency_open(&feed->residency, feed->engine, &feed->index, &feed->spec,
                             &feed->arena, error) &&
           rc_feed_allocate(feed, request, error) &&
           (!feed->frames.passes.decoder ||
            rc_residency_add_frames(&feed->residency, &feed->spec,
                                    rc_decode_passes_source(&feed->frames.passes), &feed->arena,
                                    error)) &&
           rc_op_runner_load(&feed->ops, feed->engine, error);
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
    feed->description =
        (rc_wire_opened){.samples = index->samples,
                         .fingerprint = index->fingerprint,
                         .slots = feed->ring.slots,
                         .slot_bytes = feed->ring.slot_bytes,
                         .ring_bytes = rc_ring_mapping(&feed->ring)->bytes,
                         .tensor_count = feed->schema.tensor_count,
                         .episode_count = (uint32_t)index->episode_count,
                         .warning_count = (uint32_t)feed->diagnostics.warnings.count,
                         .tensors = feed->schema.tensors,
                         .episodes = episodes,
                         .warnings = feed->diagnostics.warnings.names,
                         .release = RC_VERSION,
                         .weights = rc_sampler_hash_weights(feed->sampler),
                         .listing = feed->spec.listing};
    for (size_t i = 0; i < feed->diagnostics.warnings.count; i++)
        rc_log("%s: warning: %s", feed->label, feed->diagnostics.warnings.names[i]);
    rc_log("%s: %s has %" PRIu64 " samples in %d episodes; %u slots of %s", feed->label,
           feed->spec.name, index->samples, index->episode_count, feed->ring.slots,
           rc_size_text(feed->ring.slot_bytes).text);
    if (feed->frames.passes.decoder)
        rc_log("%s: JPEGs are decoded by %s", feed->label, feed->frames.passes.decoder->name);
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
    feed->own_engine = *engine;
    feed->engine = &feed->own_engine;
    feed->engine->meter = meter;
    feed->engine->cancelled = &progress->cancelled;
    feed->label = label;
    feed->batch_size = request->batch_size;
    feed->kernel = engine->kernel;
    rc_meter_enter(meter, RC_PHASE_INDEX);
    bool ok =
        rc_engine_parse_spec(engine, request, &feed->spec, error) &&
        open_index(feed, progress, error) &&
        rc_transform_plans_open(&feed->spec, &feed->index, &feed->arena, &feed->plans, error) &&
        rc_schema_build(&feed->plans, &feed->diagnostics, engine->store, feed->batch_size,
                        &feed->arena, &feed->schema, error) &&
        open_sampler(feed, stride, request->shuffle, error) &&
        open_statistics(feed, progress, error) && open_device(feed, request, error) &&
        describe(feed, error) && rc_feed_list_fingerprints(feed, error) &&
        rc_feed_list_paths(feed, request, error);
    rc_meter_enter(meter, RC_PHASE_IDLE);
    if (ok)
        *opened = feed;
    else
        rc_feed_close(feed);
    return ok;
}

void rc_feed_close(rc_feed *feed) {
    if (!feed)
        return;
    if (feed->samples > 0)
        rc_log("%s: made %" PRIu64 " samples with the %s kernel, %" PRIu64 " of them wholly from "
               "the cache",
               feed->label, feed->samples, rc_kernel_name(rc_feed_kernel(feed)),
               feed->samples - feed->samples_from_files);
    if (feed->frames.passes.decoded > 0)
        rc_log("%s: decoded %" PRIu64 " JPEGs for batches", feed->label,
               feed->frames.passes.decoded);
    rc_feed_deallocate(feed);
    rc_frames_close(&feed->frames);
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
    rc_meter_enter(feed->engine->meter, RC_PHASE_STATISTICS);
    rc_residency_pause(&feed->residency);
    bool ok = rc_statistics_text(feed->statistics, text, error);
    rc_meter_enter(feed->engine->meter, RC_PHASE_IDLE);
    return ok;
}

int rc_feed_ring_fd(const rc_feed *feed) {
    return rc_ring_mapping(&feed->ring)->fd;
}

bool rc_feed_can_warm(rc_feed *feed) {
    return rc_residency_can_load(&feed->residency);
}

void rc_feed_warm(rc_feed *feed) {
    rc_meter_enter(feed->engine->meter, RC_PHASE_READ);
    if (rc_residency_can_load(&feed->residency))
        rc_residency_load(&feed->residency, feed->stagings);
    rc_meter_enter(feed->engine->meter, RC_PHASE_IDLE);
}
