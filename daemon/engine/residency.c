#include "daemon/engine/residency.h"

#include "daemon/base/log.h"

#include <stdlib.h>
#include <string.h>

/* Small enough to give way to a new client's slots piece by piece, and to load between bursts. */
enum { SEGMENT_BYTES = 32 << 20, SEGMENTS_IN_BUDGET = 16 };

/* Reads are cut to about this size, so that one long episode keeps several threads busy. */
enum { READ_BYTES = 4 << 20 };

typedef struct rc_wish {
    rc_segment *segment;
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
    w->segment = rc_cache_hold(r->cache, (rc_segment_key){key.low, key.high}, w->bytes, w->rank);
    for (int32_t episode = w->first_episode; episode < w->end_episode; episode++)
        if (unit_bytes(stream_of(r, episode, w->stream), w->content))
            residence_of(r, w, episode)->segment = w->segment;
    return w->segment || rc_fail_memory(error);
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

bool rc_residency_open(rc_residency *r, rc_cache *cache, const rc_index *index, const rc_spec *spec,
                       rc_arena *arena, rc_error *error) {
    int32_t stream_count = spec->stream_count;
    *r = (rc_residency){.cache = cache, .index = index, .stream_count = stream_count};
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
            episode = w->end_episode;
        }
    }
    if (r->wishes)
        qsort(r->wishes, r->wish_count, sizeof *r->wishes, compare_wishes);
    r->pass_version = rc_cache_version(cache);
    return true;
}

void rc_residency_close(rc_residency *r) {
    for (size_t i = 0; i < r->wish_count; i++)
        rc_cache_drop(r->cache, r->wishes[i].segment);
    *r = (rc_residency){0};
}

bool rc_residency_can_load(rc_residency *r) {
    uint64_t version = rc_cache_version(r->cache);
    if (r->next_wish == r->wish_count && version != r->pass_version) {
        r->next_wish = 0;
        r->pass_version = version;
    }
    while (r->next_wish < r->wish_count && rc_segment_memory(r->wishes[r->next_wish].segment))
        r->next_wish++;
    return !r->unreadable && r->next_wish < r->wish_count;
}

/* The staging buffer's front stands for the segment's memory from `sent` on. */
typedef struct transfer {
    rc_staging *staging;
    char *memory;
    size_t sent;
} transfer;

static bool send_staged(transfer *t, rc_error *error) {
    rc_staging *staging = t->staging;
    const rc_backend_ops *ops = staging->engine->device.backend->ops;
    bool ok =
        rc_staging_read(staging, error) &&
        ops->copy(staging->queue, t->memory + t->sent, staging->host, staging->front, error) &&
        ops->wait(staging->queue, NULL, error);
    rc_staging_reset(staging);
    return ok;
}

static bool stage_episode(transfer *t, const rc_stream *stream, rc_content content, size_t offset,
                          rc_error *error) {
    rc_staging *staging = t->staging;
    const rc_clock *clock = &stream->timeline.clock;
    size_t unit = unit_bytes(stream, content);
    for (size_t done = 0; unit && done < (size_t)clock->count;) {
        size_t at = offset + done * unit;
        if (at + unit > t->sent + staging->bytes) {
            if (!send_staged(t, error))
                return false;
            t->sent = at;
        }
        size_t count = (t->sent + staging->bytes - at) / unit, left = (size_t)clock->count - done;
        count = count < left ? count : left;
        count = count < READ_BYTES / unit + 1 ? count : READ_BYTES / unit + 1;
        staging->front = at - t->sent;
        void *out = rc_staging_take_front(staging, count * unit);
        if (content == RC_CONTENT_STAMPS)
            memcpy(out, clock->stamps + done, count * unit);
        else if (!rc_staging_add_read(staging, stream,
                                      (rc_rows){NULL, (int32_t)done, (int32_t)count}, out, error))
            return false;
        done += count;
    }
    return true;
}

void rc_residency_load(rc_residency *r, rc_staging *staging) {
    const wish *w = NULL;
    transfer t = {.staging = staging};
    while (!t.memory && r->next_wish < r->wish_count) {
        w = &r->wishes[r->next_wish++];
        t.memory = rc_cache_begin_load(r->cache, w->segment);
    }
    if (!t.memory)
        return;
    rc_error error;
    bool ok = true;
    rc_staging_reset(staging);
    for (int32_t episode = w->first_episode; ok && episode < w->end_episode; episode++)
        ok = stage_episode(&t, stream_of(r, episode, w->stream), w->content,
                           residence_of(r, w, episode)->offset, &error);
    ok = ok && send_staged(&t, &error);
    rc_cache_end_load(r->cache, w->segment, ok);
    r->unreadable = !ok;
    if (!ok)
        rc_log("stopped filling the cache: %s", error.message);
}

bool rc_residency_is_whole(const rc_residency *r) {
    for (size_t i = 0; i < r->wish_count; i++)
        if (!rc_segment_memory(r->wishes[i].segment))
            return false;
    return true;
}
