#include "daemon/engine/residency.h"

#include "daemon/base/log.h"

#include <stdlib.h>
#include <string.h>

/* Small enough to give way to a new client's slots piece by piece, and to load between bursts. */
enum { SEGMENT_BYTES = 32 << 20, SEGMENTS_IN_BUDGET = 16 };

typedef struct rc_wish {
    rc_segment *segment, *on_host;
    size_t bytes, rank;
    int32_t stream, first_episode, end_episode;
    rc_content content;
} wish;

static const rc_stream *stream_of(const rc_residency *r, int32_t episode, int32_t stream) {
    return &r->index->episodes[episode].streams[stream];
}

static rc_residence *residence_of(const rc_residency *r, const wish *w, int32_t episode) {
    return rc_residency_entry(r, episode, w->stream, w->content);
}

/* JPEGs stay compressed, in a cache of their own. */
static size_t unit_bytes(const rc_stream *stream, rc_content content) {
    if (content == RC_CONTENT_ROWS)
        return stream->view.is_jpeg ? 0 : rc_row_bytes(&stream->view.row);
    return stream->timeline.clock.stamps ? sizeof(double) : 0;
}

/* Everything that decides the bytes, and nothing else, so that other specs can share them. */
static void add_content(rc_identity *key, const rc_stream *stream, rc_content content) {
    const rc_clock *clock = &stream->timeline.clock;
    if (content == RC_CONTENT_STAMPS)
        rc_identity_add(key, clock->stamps, (size_t)clock->count * sizeof(double));
    else
        rc_stream_identity(stream, key);
}

/* Extends `w` over as many episodes as make a segment, and holds that. */
static bool cut_segment(rc_residency *r, wish *w, rc_error *error) {
    size_t target = rc_cache_limit(r->cache) / SEGMENTS_IN_BUDGET;
    target = target < SEGMENT_BYTES ? target : SEGMENT_BYTES;
    rc_identity key = {0};
    for (; w->end_episode < r->index->episode_count; w->end_episode++) {
        const rc_stream *stream = stream_of(r, w->end_episode, w->stream);
        size_t unit = unit_bytes(stream, w->content);
        size_t bytes = rc_staging_align(unit * (size_t)stream->timeline.clock.count);
        if (w->bytes > 0 && w->bytes + bytes > target)
            break;
        residence_of(r, w, w->end_episode)->offset = w->bytes;
        w->bytes += bytes;
        w->rank = w->content == RC_CONTENT_ROWS && unit > w->rank ? unit : w->rank;
        add_content(&key, stream, w->content);
    }
    if (w->bytes == 0)
        return true;
    rc_segment_key name = {key.low, key.high};
    if (!(w->segment = rc_cache_hold(r->cache, name, w->bytes, w->rank)))
        return rc_fail_memory(error);
    if (r->host_cache && w->content == RC_CONTENT_ROWS)
        w->on_host = rc_cache_hold(r->host_cache, name, w->bytes, w->rank);
    for (int32_t episode = w->first_episode; episode < w->end_episode; episode++) {
        if (unit_bytes(stream_of(r, episode, w->stream), w->content)) {
            residence_of(r, w, episode)->segment = w->segment;
            residence_of(r, w, episode)->on_host = w->on_host;
        }
    }
    return true;
}

static int compare_wishes(const void *a, const void *b) {
    const wish *x = a, *y = b;
    if (x->rank != y->rank)
        return x->rank < y->rank ? -1 : 1;
    return x->first_episode != y->first_episode ? x->first_episode - y->first_episode
                                                : x->stream - y->stream;
}

/* Of a stream that only gives the anchors, the stamps are enough. */
static bool is_delivered(const rc_spec *spec, int32_t stream) {
    for (int32_t i = 0; i < spec->output_count; i++)
        for (int32_t part = 0; part < rc_output_part_count(&spec->outputs[i]); part++)
            if (rc_output_stream(&spec->outputs[i], part) == stream)
                return true;
    return false;
}

static uint64_t version_of(const rc_residency *r) {
    return rc_cache_version(r->cache) + (r->host_cache ? rc_cache_version(r->host_cache) : 0);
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
    for (int32_t lane = 0; lane < 2 * stream_count; lane++) {
        if (lane % 2 == RC_CONTENT_ROWS && !is_delivered(spec, lane / 2))
            continue;
        for (int32_t episode = 0; episode < index->episode_count;) {
            wish *wishes = rc_arena_grow(arena, r->wishes, r->wish_count, sizeof *wishes);
            if (!wishes)
                return rc_fail_memory(error);
            r->wishes = wishes;
            wish *w = &wishes[r->wish_count];
            *w = (wish){.stream = lane / 2,
                        .content = lane % 2,
                        .first_episode = episode,
                        .end_episode = episode};
            if (!cut_segment(r, w, error))
                return false;
            r->wish_count += w->segment != NULL;
            r->bytes += w->bytes;
            episode = w->end_episode;
        }
    }
    if (r->wishes)
        qsort(r->wishes, r->wish_count, sizeof *r->wishes, compare_wishes);
    r->pass_version = version_of(r);
    return true;
}

static void end_load(rc_residency *r, bool filled) {
    const wish *w = r->load.wish;
    rc_cache_end_load(r->load.on_host ? r->host_cache : r->cache,
                      r->load.on_host ? w->on_host : w->segment, filled);
    r->load.wish = NULL;
}

void rc_residency_pause(rc_residency *r) {
    if (!r->load.wish)
        return;
    r->next_wish = (size_t)(r->load.wish - r->wishes);
    end_load(r, false);
}

void rc_residency_close(rc_residency *r) {
    rc_residency_pause(r);
    for (size_t i = 0; i < r->wish_count; i++) {
        rc_cache_drop(r->cache, r->wishes[i].segment);
        if (r->wishes[i].on_host)
            rc_cache_drop(r->host_cache, r->wishes[i].on_host);
    }
    *r = (rc_residency){0};
}

bool rc_residency_stage(const rc_residency *r, rc_staging *staging, int32_t episode, int32_t stream,
                        rc_rows rows, const void **on_device, rc_error *error) {
    const rc_residence *place = rc_residency_entry(r, episode, stream, RC_CONTENT_ROWS);
    const char *held = place->on_host ? rc_segment_memory(place->on_host) : NULL;
    return rc_staging_add_rows(staging, stream_of(r, episode, stream), rows,
                               held ? held + place->offset : NULL, on_device, error);
}

bool rc_residency_can_load(rc_residency *r) {
    if (r->load.wish)
        return true;
    uint64_t version = version_of(r);
    if (r->next_wish == r->wish_count && version != r->pass_version) {
        r->next_wish = 0;
        r->pass_version = version;
    }
    while (r->next_wish < r->wish_count && rc_segment_memory(r->wishes[r->next_wish].segment))
        r->next_wish++;
    return !r->unreadable && r->next_wish < r->wish_count;
}

static bool begin_load(rc_residency *r) {
    while (!r->load.wish && r->next_wish < r->wish_count) {
        const wish *w = &r->wishes[r->next_wish++];
        r->load.memory = rc_cache_begin_load(r->cache, w->segment);
        r->load.on_host = w->on_host && rc_segment_is_absent(w->segment);
        if (r->load.on_host)
            r->load.memory = rc_cache_begin_load(r->host_cache, w->on_host);
        r->load.wish = r->load.memory ? w : NULL;
        r->load.episode = w->first_episode;
        r->load.row = 0;
    }
    return r->load.wish;
}

/* Where the next row goes in the segment. */
static size_t load_offset(const rc_residency *r) {
    const wish *w = r->load.wish;
    return residence_of(r, w, r->load.episode)->offset +
           (size_t)r->load.row * unit_bytes(stream_of(r, r->load.episode, w->stream), w->content);
}

/* The staging buffer's front stands for the segment from the next row on. Host memory needs no such
 * detour, and takes only the buffer's size from it. */
static bool load_part(rc_residency *r, rc_staging *staging, rc_error *error) {
    const wish *w = r->load.wish;
    size_t begin = load_offset(r);
    bool uploads = r->host_cache && !r->load.on_host;
    char *host = uploads ? staging->host : r->load.memory + begin;
    rc_staging_reset(staging);
    for (; r->load.episode < w->end_episode; r->load.episode++, r->load.row = 0) {
        const rc_stream *stream = stream_of(r, r->load.episode, w->stream);
        const rc_clock *clock = &stream->timeline.clock;
        size_t unit = unit_bytes(stream, w->content), at = load_offset(r) - begin;
        if (unit == 0)
            continue;
        if (at + unit > staging->bytes)
            break;
        size_t fitting = (staging->bytes - at) / unit, left = (size_t)(clock->count - r->load.row);
        rc_rows rows = {NULL, r->load.row, (int32_t)(fitting < left ? fitting : left)};
        staging->front = uploads ? at + rows.count * unit : 0;
        if (w->content == RC_CONTENT_STAMPS)
            memcpy(host + at, clock->stamps + rows.first, rows.count * unit);
        else if (!rc_staging_add_read(staging, (rc_read){stream, rows, host + at, NULL}, error))
            return false;
        r->load.row += rows.count;
        if (fitting < left)
            break;
    }
    bool ok = rc_staging_send(staging, r->load.memory + begin, error);
    return (!uploads || rc_staging_wait(staging, ok ? error : NULL)) && ok;
}

void rc_residency_load(rc_residency *r, rc_staging *staging) {
    if (!begin_load(r))
        return;
    rc_error error;
    bool ok = load_part(r, staging, &error), whole = r->load.episode == r->load.wish->end_episode;
    if (ok && whole && r->load.on_host)
        ok = rc_segment_pin(r->load.wish->on_host, staging->engine->device.backend, &error);
    if (!ok || whole)
        end_load(r, ok);
    r->unreadable = !ok;
    if (r->unreadable && error.status != RC_INTERRUPTED)
        rc_log("stopped filling the cache: %s", error.message);
}

bool rc_residency_is_whole(const rc_residency *r) {
    for (size_t i = 0; i < r->wish_count; i++)
        if (!rc_segment_memory(r->wishes[i].segment))
            return false;
    return true;
}
