/* Loads a residency's segments, a little at a time so that batches can come in between. */
#include "daemon/base/log.h"
#include "daemon/engine/rows/shard.h"

#include <string.h>
#include <sys/param.h>

bool rc_residency_can_load(rc_residency *r) {
    if (r->load.shard)
        return true;
    uint64_t version =
        rc_cache_version(r->cache) + (r->host_cache ? rc_cache_version(r->host_cache) : 0);
    if (r->next_shard == r->shard_count && version != r->pass_version)
        r->next_shard = 0;
    if (r->next_shard == 0)
        r->pass_version = version;
    while (r->next_shard < r->shard_count && (r->shards[r->next_shard].unreadable ||
                                              rc_segment_memory(r->shards[r->next_shard].segment)))
        r->next_shard++;
    return !r->has_stopped && r->next_shard < r->shard_count;
}

bool rc_residency_decodes_next(const rc_residency *r) {
    return (r->load.shard ? r->load.shard : &r->shards[r->next_shard])->decoded;
}

/* It stops before the first shard of decoded frames, since JPEGs are cached before those. */
static bool begin_load(rc_residency *r) {
    bool decodes = rc_residency_decodes_next(r);
    while (!r->load.shard && r->next_shard < r->shard_count &&
           r->shards[r->next_shard].decoded == decodes) {
        rc_shard *shard = &r->shards[r->next_shard++];
        if (shard->unreadable)
            continue;
        r->load.memory = rc_cache_begin_load(r->cache, shard->segment);
        r->load.on_host = shard->on_host && rc_segment_is_absent(shard->segment);
        if (r->load.on_host)
            r->load.memory = rc_cache_begin_load(r->host_cache, shard->on_host);
        r->load.shard = r->load.memory ? shard : NULL;
        r->load.episode = shard->first_episode;
        r->load.row = 0;
    }
    return r->load.shard;
}

static void end_load(rc_residency *r, bool filled) {
    const rc_shard *shard = r->load.shard;
    rc_cache_end_load(r->load.on_host ? r->host_cache : r->cache,
                      r->load.on_host ? shard->on_host : shard->segment, filled);
    r->load.shard = NULL;
}

void rc_residency_pause(rc_residency *r) {
    if (!r->load.shard)
        return;
    r->next_shard = (size_t)(r->load.shard - r->shards);
    end_load(r, false);
}

/* Moves on to a row that the segment has, unless it is whole. */
static bool has_next_row(rc_residency *r) {
    const rc_shard *shard = r->load.shard;
    for (; r->load.episode < shard->end_episode; r->load.episode++, r->load.row = 0)
        if (rc_shard_unit(r, shard, r->load.episode) &&
            r->load.row < rc_shard_stream(r, shard, r->load.episode)->timeline.clock.count)
            return true;
    return false;
}

/* Where that row goes in the segment. */
static size_t next_offset(const rc_residency *r) {
    const rc_shard *shard = r->load.shard;
    return rc_shard_residence(r, shard, r->load.episode)->offset +
           (size_t)r->load.row * rc_shard_unit(r, shard, r->load.episode);
}

/* Takes the episode's next rows, up to `bytes` of them. */
static rc_rows take_rows(rc_residency *r, size_t bytes) {
    const rc_shard *shard = r->load.shard;
    size_t unit = rc_shard_unit(r, shard, r->load.episode), fitting = unit ? bytes / unit : 0;
    size_t left =
        (size_t)(rc_shard_stream(r, shard, r->load.episode)->timeline.clock.count - r->load.row);
    rc_rows rows = {NULL, r->load.row, (int32_t)MIN(fitting, left)};
    r->load.row += rows.count;
    return rows;
}

/* The staging buffer's front stands for the segment from the next row on. Host memory needs no such
 * detour, and takes only the buffer's size from it. */
static bool read_part(rc_residency *r, rc_staging *staging, rc_error *error) {
    const rc_shard *shard = r->load.shard;
    size_t begin = next_offset(r);
    bool uploads = r->host_cache && !r->load.on_host;
    char *host = uploads ? staging->host : r->load.memory + begin;
    rc_staging_reset(staging);
    while (has_next_row(r)) {
        const rc_stream *stream = rc_shard_stream(r, shard, r->load.episode);
        size_t unit = rc_shard_unit(r, shard, r->load.episode), at = next_offset(r) - begin;
        if (at + unit > staging->bytes)
            break;
        rc_rows rows = take_rows(r, staging->bytes - at);
        staging->front = uploads ? at + rows.count * unit : 0;
        if (shard->content == RC_CONTENT_STAMPS)
            memcpy(host + at, stream->timeline.clock.stamps + rows.first, rows.count * unit);
        else if (!rc_staging_add_read(staging, (rc_read){stream, rows, host + at, NULL}, error))
            return false;
    }
    bool ok = rc_staging_send(staging, r->load.memory + begin, error);
    return (!uploads || rc_staging_wait(staging, ok ? error : NULL)) && ok;
}

static bool decode_part(rc_residency *r, rc_error *error) {
    const rc_frame_source *source = &r->frame_source;
    uint8_t *pixels = (uint8_t *)r->load.memory + next_offset(r);
    return source->decode(source->context, r->load.episode, r->load.shard->stream,
                          take_rows(r, source->most_bytes), pixels, error);
}

static void give_up(rc_residency *r, const rc_error *error) {
    if (!r->has_complained && error->status != RC_INTERRUPTED)
        rc_log("left some rows out of the cache: %s", error->message);
    r->has_complained = r->load.shard->unreadable = true;
    r->has_stopped = error->status != RC_ERROR_DATA;
    end_load(r, false);
}

void rc_residency_load(rc_residency *r, rc_staging *staging) {
    if (!begin_load(r))
        return;
    const rc_shard *shard = r->load.shard;
    rc_error error;
    bool ok = !has_next_row(r) ||
              (shard->decoded ? decode_part(r, &error) : read_part(r, staging, &error));
    if (ok && has_next_row(r))
        return;
    if (ok && (!r->load.on_host ||
               rc_segment_pin(shard->on_host, staging->engine->device.backend, &error)))
        end_load(r, true);
    else
        give_up(r, &error);
}
