#include "daemon/engine/rows/packet_shards.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { USUAL_RATIO = 8, USUAL_HEADER_BYTES = 1024, ROWS_PER_READ = 16 };

typedef struct rc_packet_read {
    const rc_stream *stream;
    rc_rows rows;
    rc_blobs packets;
} packet_read;

bool rc_packet_shards_open(rc_packet_shards *self, const rc_index *index, int32_t stream,
                           size_t shard_bytes, rc_arena *arena, rc_error *error) {
    *self = (rc_packet_shards){.index = index, .stream = stream};
    if (!(self->starts = rc_arena_array(arena, (size_t)index->episode_count + 1, sizeof(int64_t))))
        return rc_fail_memory(error);
    int64_t total = 0;
    for (int32_t e = 0; e < index->episode_count; self->starts[++e] = total) {
        const rc_stream *each = &index->episodes[e].streams[stream];
        if (!rc_codec_uses_backend(each->view.codec))
            continue;
        size_t usual = rc_row_bytes(&each->view.row) / USUAL_RATIO + USUAL_HEADER_BYTES;
        self->usual_bytes = MAX(self->usual_bytes, usual);
        self->codec = each->view.codec;
        total += each->timeline.clock.count;
    }
    if (!self->codec)
        return true;
    self->rows_each = (int64_t)(shard_bytes / self->usual_bytes) + 1;
    self->count = (total + self->rows_each - 1) / self->rows_each;
    self->verdicts = rc_arena_array(arena, (size_t)total, 1);
    self->segments = rc_arena_array(arena, (size_t)self->count, sizeof(rc_segment *));
    return (self->verdicts && self->segments) || rc_fail_memory(error);
}

void rc_packet_shards_find(const rc_packet_shards *self, int32_t episode, int32_t row,
                           rc_jpeg *packet) {
    int64_t number = self->starts[episode] + row;
    const rc_segment *segment = self->segments[number / self->rows_each];
    const char *memory = segment ? rc_segment_memory(segment) : NULL;
    packet->verdict = &self->verdicts[number];
    if (memory) {
        const size_t *offsets = (const size_t *)memory + number % self->rows_each;
        packet->bytes = (const uint8_t *)memory + offsets[0];
        packet->size = offsets[1] - offsets[0];
    }
}

bool rc_packet_load_open(rc_packet_load *load, const rc_packet_shards *shards, int64_t shard,
                         int32_t episode, rc_error *error) {
    const int64_t *starts = shards->starts;
    int64_t next = shard * shards->rows_each;
    int64_t end = MIN(next + shards->rows_each, starts[shards->index->episode_count]);
    *load = (rc_packet_load){.reads = malloc((size_t)(end - next) * sizeof *load->reads),
                             .header_bytes = (size_t)(end - next + 1) * sizeof(size_t)};
    if (!load->reads)
        return rc_fail_memory(error);
    rc_identity key = {0};
    for (; next < end; episode++) {
        const rc_stream *stream = &shards->index->episodes[episode].streams[shards->stream];
        rc_rows rows = {NULL, (int32_t)(next - starts[episode]),
                        (int32_t)(MIN(starts[episode + 1], end) - next)};
        rc_stream_identity(stream, &key);
        rc_identity_add(&key, (int32_t[]){rows.first, rows.count}, 2 * sizeof(int32_t));
        for (int32_t done = 0; done < rows.count; done += ROWS_PER_READ)
            load->reads[load->read_count++] =
                (packet_read){.stream = stream, .rows = rc_rows_part(rows, done, ROWS_PER_READ)};
        next += rows.count;
    }
    load->key = (rc_segment_key){key.low, key.high};
    return true;
}

void rc_packet_load_close(rc_packet_load *load) {
    for (int32_t i = 0; i < load->read_count; i++)
        rc_blobs_free(&load->reads[i].packets);
    free(load->reads);
    *load = (rc_packet_load){0};
}

static bool do_read(void *context, int64_t index, rc_error *error) {
    const rc_packet_load *load = context;
    packet_read *read = &load->reads[index];
    return rc_stream_read_packets(load->store, read->stream, read->rows, &read->packets, error);
}

bool rc_packet_load_read(rc_packet_load *load, const rc_engine *engine, rc_error *error) {
    if (load->bytes > 0)
        return true;
    load->store = engine->store;
    if (!rc_pool_try(engine->pool, load->read_count, do_read, load, NULL, error))
        return false;
    load->bytes = load->header_bytes;
    for (const packet_read *read = load->reads; read < load->reads + load->read_count; read++)
        load->bytes += read->packets.offsets[read->rows.count];
    return true;
}

void rc_packet_load_write(const rc_packet_load *load, char *segment) {
    size_t *offsets = (size_t *)segment, at = load->header_bytes;
    for (const packet_read *read = load->reads; read < load->reads + load->read_count; read++) {
        for (int32_t i = 0; i < read->rows.count; i++)
            *offsets++ = at + read->packets.offsets[i];
        memcpy(segment + at, read->packets.bytes, read->packets.offsets[read->rows.count]);
        at += read->packets.offsets[read->rows.count];
    }
    *offsets = at;
}
