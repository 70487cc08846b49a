#include "daemon/engine/rows/residency.h"

#include "daemon/base/log.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Small enough to give way to a new client's slots little by little. */
enum { SEGMENT_BYTES = 32 << 20, PACKET_SEGMENT_BYTES = 16 << 20, SEGMENTS_IN_BUDGET = 16 };

/* A smaller share of the frames would save too little decoding to be worth a whole budget. */
enum { MOST_BUDGETS_OF_FRAMES = 8 };

/* Added to the rank of decoded frames, so that they give way to stored rows of any size. */
static const size_t decoded_rank = SIZE_MAX / 2;

/* In the order of loading. */
typedef enum shard_kind { STAMPS, ROWS, PACKETS, FRAMES } shard_kind;

typedef struct rc_shard {
    shard_kind kind;
    rc_segment *on_device, *on_host; /* packets have only the second, once their size is known */
    size_t bytes, rank;
    int32_t stream, first_episode, end_episode;
    int64_t number;  /* among its stream's shards of packets */
    bool unreadable; /* the batch that needs those rows will say why */
} rc_shard;

static const rc_stream *stream_of(const rc_residency *r, const rc_shard *shard, int32_t episode) {
    return &r->index->episodes[episode].streams[shard->stream];
}

static rc_cached_rows *entry_of(const rc_residency *r, const rc_shard *shard, int32_t episode) {
    return rc_residency_entry(r, episode, shard->stream,
                              shard->kind == STAMPS ? RC_CONTENT_STAMPS : RC_CONTENT_ROWS);
}

/* The bytes of a stamp, a row or a frame; 0 where the episode has nothing for this shard. */
static size_t unit_of(const rc_residency *r, const rc_shard *shard, int32_t episode) {
    const rc_stream *stream = stream_of(r, shard, episode);
    if (shard->kind == STAMPS)
        return stream->timeline.clock.stamps ? sizeof(double) : 0;
    shard_kind kind = rc_codec_uses_backend(stream->view.codec) ? FRAMES : ROWS;
    return kind == shard->kind ? rc_row_bytes(&stream->view.row) : 0;
}

static bool is_resident(const rc_shard *shard) {
    const rc_segment *segment = shard->kind == PACKETS ? shard->on_host : shard->on_device;
    return segment && rc_segment_memory(segment);
}

static rc_shard *append(rc_residency *r, rc_shard shard, rc_arena *arena) {
    rc_shard *shards = rc_arena_grow(arena, r->shards, r->shard_count, sizeof *shards);
    if (!shards)
        return NULL;
    r->shards = shards;
    shards[r->shard_count] = shard;
    return &shards[r->shard_count++];
}

/* Extends the shard over as many episodes as make a segment. `key` gets everything that decides the
 * bytes, and nothing else, so that other specs can share them. */
static void extend(const rc_residency *r, rc_shard *shard, rc_identity *key) {
    size_t aim = MIN(rc_cache_limit(r->engine->device.cache) / SEGMENTS_IN_BUDGET, SEGMENT_BYTES);
    for (; shard->end_episode < r->index->episode_count; shard->end_episode++) {
        const rc_stream *stream = stream_of(r, shard, shard->end_episode);
        const rc_clock *clock = &stream->timeline.clock;
        size_t unit = unit_of(r, shard, shard->end_episode);
        size_t bytes = rc_staging_align(unit * (size_t)clock->count);
        if (bytes == 0)
            continue;
        if (shard->bytes > 0 && shard->bytes + bytes > aim)
            break;
        entry_of(r, shard, shard->end_episode)->offset = shard->bytes;
        shard->bytes += bytes;
        if (shard->kind == STAMPS) {
            rc_identity_add(key, clock->stamps, (size_t)clock->count * sizeof(double));
        } else {
            rc_stream_identity(stream, key);
            shard->rank = MAX(shard->rank, shard->kind == FRAMES ? decoded_rank + unit : unit);
        }
    }
}

static bool hold(const rc_residency *r, rc_shard *shard, rc_segment_key key) {
    const rc_engine *engine = r->engine;
    if (!(shard->on_device = rc_cache_hold(engine->device.cache, key, shard->bytes, shard->rank)))
        return false;
    if (engine->device.backend->is_gpu && shard->kind == ROWS)
        shard->on_host = rc_cache_hold(engine->host.cache, key, shard->bytes, shard->rank);
    for (int32_t episode = shard->first_episode; episode < shard->end_episode; episode++) {
        if (unit_of(r, shard, episode)) {
            entry_of(r, shard, episode)->segment = shard->on_device;
            entry_of(r, shard, episode)->on_host = shard->on_host;
        }
    }
    return true;
}

/* Cuts all of a stream's episodes into shards, whose keys begin with `prefix`. */
static bool add_shards(rc_residency *r, shard_kind kind, int32_t stream, rc_identity prefix,
                       rc_arena *arena, rc_error *error) {
    for (int32_t first = 0; first < r->index->episode_count;) {
        rc_shard next = {kind, .stream = stream, .first_episode = first, .end_episode = first};
        rc_identity key = prefix;
        extend(r, &next, &key);
        if (next.bytes == 0)
            break;
        rc_shard *shard = append(r, next, arena);
        if (!shard || !hold(r, shard, (rc_segment_key){key.low, key.high}))
            return rc_fail_memory(error);
        r->bytes += kind == FRAMES ? 0 : shard->bytes;
        first = shard->end_episode;
    }
    return true;
}

static bool add_packet_shards(rc_residency *r, int32_t stream, rc_arena *arena, rc_error *error) {
    rc_packet_shards *packets = &r->packets[stream];
    size_t share = rc_cache_limit(r->engine->host.cache) / SEGMENTS_IN_BUDGET;
    if (!rc_packet_shards_open(packets, r->index, stream, MIN(share, PACKET_SEGMENT_BYTES), arena,
                               error))
        return false;
    rc_shard shard = {PACKETS, .rank = packets->usual_bytes, .stream = stream};
    for (; shard.number < packets->count; shard.number++) {
        while (packets->starts[shard.first_episode + 1] <= shard.number * packets->rows_each)
            shard.first_episode++;
        if (!append(r, shard, arena))
            return rc_fail_memory(error);
    }
    return true;
}

/* Narrow rows come first: they give the most windows for their bytes. */
static int compare_shards(const void *a, const void *b) {
    const rc_shard *x = a, *y = b;
    if (x->kind != y->kind)
        return x->kind < y->kind ? -1 : 1;
    if (x->rank != y->rank)
        return x->rank < y->rank ? -1 : 1;
    if (x->first_episode != y->first_episode)
        return x->first_episode - y->first_episode;
    return x->number != y->number ? (x->number < y->number ? -1 : 1) : x->stream - y->stream;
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
    size_t streams = (size_t)spec->stream_count;
    *r = (rc_residency){
        .engine = engine,
        .index = index,
        .stream_count = spec->stream_count,
        .entries = rc_arena_array(arena, index->episode_count * streams * 2, sizeof *r->entries),
        .packets = rc_arena_array(arena, streams, sizeof *r->packets)};
    if (!r->entries || !r->packets)
        return rc_fail_memory(error);
    for (int32_t s = 0; s < r->stream_count; s++)
        if (!add_shards(r, STAMPS, s, (rc_identity){0}, arena, error) ||
            (is_delivered(spec, s) && !add_shards(r, ROWS, s, (rc_identity){0}, arena, error)))
            return false;
    sort_shards(r);
    return true;
}

bool rc_residency_add_frames(rc_residency *r, const rc_spec *spec, rc_frame_source source,
                             rc_arena *arena, rc_error *error) {
    size_t bytes = 0;
    for (rc_shard all = {.kind = FRAMES}; all.stream < r->stream_count; all.stream++) {
        if (is_delivered(spec, all.stream) && !add_packet_shards(r, all.stream, arena, error))
            return false;
        for (int32_t e = 0; r->packets[all.stream].codec && e < r->index->episode_count; e++)
            bytes += unit_of(r, &all, e) * (size_t)stream_of(r, &all, e)->timeline.clock.count;
    }
    r->frame_source = source;
    r->leaves_frames = bytes / MOST_BUDGETS_OF_FRAMES > rc_cache_limit(r->engine->device.cache);
    rc_identity decoder = {0};
    rc_identity_add(&decoder, source.name, strlen(source.name));
    for (int32_t s = 0; !r->leaves_frames && s < r->stream_count; s++)
        if (r->packets[s].codec && !add_shards(r, FRAMES, s, decoder, arena, error))
            return false;
    sort_shards(r);
    return true;
}

void rc_residency_close(rc_residency *r) {
    rc_residency_pause(r);
    for (size_t i = 0; i < r->shard_count; i++) {
        if (r->shards[i].on_device)
            rc_cache_drop(r->engine->device.cache, r->shards[i].on_device);
        if (r->shards[i].on_host)
            rc_cache_drop(r->engine->host.cache, r->shards[i].on_host);
    }
    *r = (rc_residency){0};
}

bool rc_residency_stage(const rc_residency *r, rc_staging *staging, int32_t episode, int32_t stream,
                        rc_rows rows, const void **on_device, rc_error *error) {
    const rc_cached_rows *entry = rc_residency_entry(r, episode, stream, RC_CONTENT_ROWS);
    const char *held = entry->on_host ? rc_segment_memory(entry->on_host) : NULL;
    return rc_staging_add_rows(staging, &r->index->episodes[episode].streams[stream], rows,
                               held ? held + entry->offset : NULL, on_device, error);
}

bool rc_residency_is_whole(const rc_residency *r) {
    for (size_t i = 0; i < r->shard_count; i++)
        if (r->shards[i].kind != PACKETS && !is_resident(&r->shards[i]))
            return false;
    return !r->leaves_frames;
}

bool rc_residency_can_load(rc_residency *r) {
    if (r->load.shard)
        return true;
    uint64_t version =
        rc_cache_version(r->engine->device.cache) + rc_cache_version(r->engine->host.cache);
    if (r->next_shard == r->shard_count && version != r->sweep_version)
        r->next_shard = 0;
    if (r->next_shard == 0)
        r->sweep_version = version;
    while (r->next_shard < r->shard_count &&
           (r->shards[r->next_shard].unreadable || is_resident(&r->shards[r->next_shard])))
        r->next_shard++;
    return !r->has_stopped && r->next_shard < r->shard_count;
}

/* Fails if the shard is resident, is being loaded or does not fit. */
static bool begin_load(rc_residency *r, rc_shard *shard) {
    char *memory =
        shard->on_device ? rc_cache_begin_load(r->engine->device.cache, shard->on_device) : NULL;
    r->load.on_host =
        shard->on_host && (!shard->on_device || rc_segment_is_absent(shard->on_device));
    r->load.memory =
        r->load.on_host ? rc_cache_begin_load(r->engine->host.cache, shard->on_host) : memory;
    r->load.shard = r->load.memory ? shard : NULL;
    r->load.episode = shard->first_episode;
    r->load.row = 0;
    return r->load.shard;
}

static void end_load(rc_residency *r, bool filled) {
    const rc_shard *shard = r->load.shard;
    if (shard)
        rc_cache_end_load((r->load.on_host ? r->engine->host : r->engine->device).cache,
                          r->load.on_host ? shard->on_host : shard->on_device, filled);
    r->load.shard = NULL;
}

void rc_residency_pause(rc_residency *r) {
    if (r->load.shard)
        r->next_shard = (size_t)(r->load.shard - r->shards);
    end_load(r, false);
}

/* Moves on to a row that the segment has, unless it is whole. */
static bool has_next_row(rc_residency *r) {
    const rc_shard *shard = r->load.shard;
    for (; r->load.episode < shard->end_episode; r->load.episode++, r->load.row = 0)
        if (unit_of(r, shard, r->load.episode) &&
            r->load.row < stream_of(r, shard, r->load.episode)->timeline.clock.count)
            return true;
    return false;
}

/* Where that row goes in the segment. */
static size_t next_offset(const rc_residency *r) {
    const rc_shard *shard = r->load.shard;
    return entry_of(r, shard, r->load.episode)->offset +
           (size_t)r->load.row * unit_of(r, shard, r->load.episode);
}

/* Takes the episode's next rows, up to `bytes` of them. */
static rc_rows take_rows(rc_residency *r, size_t bytes) {
    const rc_shard *shard = r->load.shard;
    size_t unit = unit_of(r, shard, r->load.episode), fitting = unit ? bytes / unit : 0;
    int32_t left = stream_of(r, shard, r->load.episode)->timeline.clock.count - r->load.row;
    rc_rows rows = {NULL, r->load.row, (int32_t)MIN(fitting, (size_t)left)};
    r->load.row += rows.count;
    return rows;
}

/* The staging buffer's front stands for the segment from the next row on. Host memory needs no such
 * detour, and takes only the buffer's size from it. */
static bool read_part(rc_residency *r, rc_staging *staging, rc_error *error) {
    const rc_shard *shard = r->load.shard;
    size_t begin = next_offset(r);
    bool uploads = r->engine->device.backend->is_gpu && !r->load.on_host;
    char *host = uploads ? staging->host : r->load.memory + begin;
    rc_staging_reset(staging);
    while (has_next_row(r)) {
        const rc_stream *stream = stream_of(r, shard, r->load.episode);
        size_t unit = unit_of(r, shard, r->load.episode), at = next_offset(r) - begin;
        if (at + unit > staging->bytes)
            break;
        rc_rows rows = take_rows(r, staging->bytes - at);
        staging->front = uploads ? at + rows.count * unit : 0;
        if (shard->kind == STAMPS)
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

static bool load_part(rc_residency *r, rc_staging *staging, rc_error *error) {
    const rc_shard *shard = r->load.shard;
    if (has_next_row(r) &&
        !(shard->kind == FRAMES ? decode_part(r, error) : read_part(r, staging, error)))
        return false;
    if (has_next_row(r))
        return true;
    if (r->load.on_host && !rc_segment_pin(shard->on_host, r->engine->device.backend, error))
        return false;
    end_load(r, true);
    return true;
}

/* Unless the cache knows the shard already, only reading it tells its size. */
static bool hold_packets(rc_residency *r, rc_shard *shard, rc_packet_load *load, rc_error *error) {
    rc_cache *cache = r->engine->host.cache;
    if (!shard->on_host && !(shard->on_host = rc_cache_hold(cache, load->key, 0, shard->rank))) {
        if (!rc_packet_load_read(load, r->engine, error))
            return false;
        shard->on_host = rc_cache_hold(cache, load->key, load->bytes, shard->rank);
    }
    r->packets[shard->stream].segments[shard->number] = shard->on_host;
    return true;
}

static bool load_packets(rc_residency *r, rc_shard *shard, rc_error *error) {
    rc_packet_load load;
    bool ok = rc_packet_load_open(&load, &r->packets[shard->stream], shard->number,
                                  shard->first_episode, error) &&
              hold_packets(r, shard, &load, error);
    if (ok && begin_load(r, shard)) {
        ok = rc_packet_load_read(&load, r->engine, error);
        bool fits = ok && load.bytes <= rc_segment_bytes(shard->on_host);
        if (fits)
            rc_packet_load_write(&load, r->load.memory);
        end_load(r, fits);
    } else if (ok && !is_resident(shard)) {
        /* There is no room, or another loader is at work. The rest would be read in vain. */
        while (r->next_shard < r->shard_count && r->shards[r->next_shard].kind == PACKETS)
            r->next_shard++;
    }
    rc_packet_load_close(&load);
    return ok;
}

static void give_up(rc_residency *r, rc_shard *shard, const rc_error *error) {
    bool of_packets = shard->kind == PACKETS;
    if (!r->has_complained[of_packets] && error->status != RC_INTERRUPTED)
        rc_log("left some %ss out of the cache: %s",
               of_packets ? r->packets[shard->stream].codec->name : "row", error->message);
    r->has_complained[of_packets] = shard->unreadable = true;
    r->has_stopped = error->status != RC_ERROR_DATA;
    end_load(r, false);
}

void rc_residency_load(rc_residency *r, rc_staging *staging) {
    rc_shard *shard = r->load.shard;
    while (!shard && r->next_shard < r->shard_count) {
        rc_shard *next = &r->shards[r->next_shard++];
        if (!next->unreadable && !is_resident(next) &&
            (next->kind == PACKETS || begin_load(r, next)))
            shard = next;
    }
    rc_error error;
    if (shard &&
        !(shard->kind == PACKETS ? load_packets(r, shard, &error) : load_part(r, staging, &error)))
        give_up(r, shard, &error);
}
