#include "daemon/engine/rows/shard.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Small enough to give way to a new client's slots piece by piece. */
enum { SEGMENT_BYTES = 32 << 20, SEGMENTS_IN_BUDGET = 16 };

/* A smaller share of the frames would save too little decoding to be worth a whole budget. */
enum { MOST_BUDGETS_OF_FRAMES = 8 };

/* Added to the rank of decoded frames, so that they give way to stored rows of any size. */
static const size_t decoded_rank = SIZE_MAX / 2;

/* Everything that decides the bytes, and nothing else, so that other specs can share them. */
static void add_content(rc_identity *key, const rc_stream *stream, rc_content content) {
    const rc_clock *clock = &stream->timeline.clock;
    if (content == RC_CONTENT_STAMPS)
        rc_identity_add(key, clock->stamps, (size_t)clock->count * sizeof(double));
    else
        rc_stream_identity(stream, key);
}

/* Extends the shard over as many episodes as make a segment, and holds that. */
static bool cut_shard(rc_residency *r, rc_shard *shard, rc_identity key, rc_error *error) {
    size_t target = MIN(rc_cache_limit(r->cache) / SEGMENTS_IN_BUDGET, SEGMENT_BYTES);
    for (; shard->end_episode < r->index->episode_count; shard->end_episode++) {
        const rc_stream *stream = rc_shard_stream(r, shard, shard->end_episode);
        size_t unit = rc_shard_unit(r, shard, shard->end_episode);
        size_t bytes = rc_staging_align(unit * (size_t)stream->timeline.clock.count);
        if (bytes == 0)
            continue;
        if (shard->bytes > 0 && shard->bytes + bytes > target)
            break;
        rc_shard_residence(r, shard, shard->end_episode)->offset = shard->bytes;
        shard->bytes += bytes;
        if (shard->content == RC_CONTENT_ROWS)
            shard->rank = MAX(shard->rank, shard->decoded ? decoded_rank + unit : unit);
        add_content(&key, stream, shard->content);
    }
    if (shard->bytes == 0)
        return true;
    rc_segment_key name = {key.low, key.high};
    if (!(shard->segment = rc_cache_hold(r->cache, name, shard->bytes, shard->rank)))
        return rc_fail_memory(error);
    if (r->host_cache && shard->content == RC_CONTENT_ROWS && !shard->decoded)
        shard->on_host = rc_cache_hold(r->host_cache, name, shard->bytes, shard->rank);
    for (int32_t episode = shard->first_episode; episode < shard->end_episode; episode++) {
        if (rc_shard_unit(r, shard, episode)) {
            rc_shard_residence(r, shard, episode)->segment = shard->segment;
            rc_shard_residence(r, shard, episode)->on_host = shard->on_host;
        }
    }
    return true;
}

/* Cuts all episodes into shards like `kind`, whose keys begin with `key`. */
static bool add_shards(rc_residency *r, rc_shard kind, rc_identity key, rc_arena *arena,
                       rc_error *error) {
    while (kind.first_episode < r->index->episode_count) {
        rc_shard *shards = rc_arena_grow(arena, r->shards, r->shard_count, sizeof *shards);
        if (!shards)
            return rc_fail_memory(error);
        r->shards = shards;
        rc_shard *shard = &shards[r->shard_count];
        *shard = kind;
        if (!cut_shard(r, shard, key, error))
            return false;
        r->shard_count += shard->segment != NULL;
        r->bytes += shard->decoded ? 0 : shard->bytes;
        kind.first_episode = kind.end_episode = shard->end_episode;
    }
    return true;
}

static int compare_shards(const void *a, const void *b) {
    const rc_shard *x = a, *y = b;
    if (x->rank != y->rank)
        return x->rank < y->rank ? -1 : 1;
    return x->first_episode != y->first_episode ? x->first_episode - y->first_episode
                                                : x->stream - y->stream;
}

static void sort_shards(rc_residency *r) {
    if (r->shards)
        qsort(r->shards, r->shard_count, sizeof *r->shards, compare_shards);
}

/* Of a stream that only gives the anchors, the stamps are enough. */
static bool is_delivered(const rc_spec *spec, int32_t stream) {
    for (int32_t i = 0; i < spec->output_count; i++)
        for (int32_t part = 0; part < rc_output_part_count(&spec->outputs[i]); part++)
            if (rc_output_stream(&spec->outputs[i], part) == stream)
                return true;
    return false;
}

bool rc_residency_open(rc_residency *r, const rc_engine *engine, const rc_index *index,
                       const rc_spec *spec, rc_arena *arena, rc_error *error) {
    int32_t stream_count = spec->stream_count;
    *r = (rc_residency){.cache = engine->device.cache,
                        .host_cache = engine->device.backend->is_gpu ? engine->host.cache : NULL,
                        .index = index,
                        .stream_count = stream_count};
    r->residences = rc_arena_array(arena, (size_t)index->episode_count * stream_count * 2,
                                   sizeof *r->residences);
    if (!r->residences)
        return rc_fail_memory(error);
    for (int32_t stream = 0; stream < stream_count; stream++) {
        rc_shard stamps = {.stream = stream, .content = RC_CONTENT_STAMPS};
        rc_shard rows = {.stream = stream, .content = RC_CONTENT_ROWS};
        if (!add_shards(r, stamps, (rc_identity){0}, arena, error) ||
            (is_delivered(spec, stream) && !add_shards(r, rows, (rc_identity){0}, arena, error)))
            return false;
    }
    sort_shards(r);
    return true;
}

bool rc_residency_add_jpegs(rc_residency *r, const rc_spec *spec, rc_frame_source source,
                            rc_arena *arena, rc_error *error) {
    rc_shard frames = {.content = RC_CONTENT_ROWS, .decoded = true};
    rc_identity key = {0};
    rc_identity_add(&key, source.name, strlen(source.name));
    size_t bytes = 0;
    for (frames.stream = 0; frames.stream < r->stream_count; frames.stream++) {
        bool delivered = is_delivered(spec, frames.stream);
        for (int32_t e = 0; delivered && e < r->index->episode_count; e++)
            bytes += rc_shard_unit(r, &frames, e) *
                     (size_t)rc_shard_stream(r, &frames, e)->timeline.clock.count;
    }
    r->frame_source = source;
    r->leaves_jpegs = bytes / MOST_BUDGETS_OF_FRAMES > rc_cache_limit(r->cache);
    for (frames.stream = 0; !r->leaves_jpegs && frames.stream < r->stream_count; frames.stream++)
        if (is_delivered(spec, frames.stream) && !add_shards(r, frames, key, arena, error))
            return false;
    sort_shards(r);
    return true;
}

void rc_residency_close(rc_residency *r) {
    rc_residency_pause(r);
    for (size_t i = 0; i < r->shard_count; i++) {
        rc_cache_drop(r->cache, r->shards[i].segment);
        if (r->shards[i].on_host)
            rc_cache_drop(r->host_cache, r->shards[i].on_host);
    }
    *r = (rc_residency){0};
}

bool rc_residency_stage(const rc_residency *r, rc_staging *staging, int32_t episode, int32_t stream,
                        rc_rows rows, const void **on_device, rc_error *error) {
    const rc_residence *place = rc_residency_entry(r, episode, stream, RC_CONTENT_ROWS);
    const char *held = place->on_host ? rc_segment_memory(place->on_host) : NULL;
    return rc_staging_add_rows(staging, &r->index->episodes[episode].streams[stream], rows,
                               held ? held + place->offset : NULL, on_device, error);
}

bool rc_residency_is_whole(const rc_residency *r) {
    for (size_t i = 0; i < r->shard_count; i++)
        if (!rc_segment_memory(r->shards[i].segment))
            return false;
    return !r->leaves_jpegs;
}
