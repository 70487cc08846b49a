/* How one stream's encoded frames lie in the host's cache, for the back end's decoder.
 *
 * Its packets are numbered through all episodes, and cut into shards of equally many. A shard's
 * segment holds an offset for each packet and for the end, and then the packets. */
#pragma once

#include "daemon/dataset/index/index.h"
#include "daemon/engine/engine.h"
#include "kernels/image/decoder.h"

typedef struct rc_packet_shards {
    const rc_index *index;
    int32_t stream;
    const rc_codec *codec; /* NULL if it has no such packets, and then `count` is 0 */
    int64_t *starts;       /* the number of each episode's first, and then how many there are */
    uint8_t *verdicts;     /* by number */
    size_t usual_bytes;    /* of a packet */
    int64_t count, rows_each;
    const rc_segment **segments; /* the caller sets each when it holds it */
} rc_packet_shards;

/* A shard's size shows only when it has been read. `shard_bytes` is the aim. */
bool rc_packet_shards_open(rc_packet_shards *self, const rc_index *index, int32_t stream,
                           size_t shard_bytes, rc_arena *arena, rc_error *error);

/* Sets `verdict`, and `bytes` and `size` if the packet is resident. The caller is inside the host's
 * cache for as long as it uses them. */
void rc_packet_shards_find(const rc_packet_shards *self, int32_t episode, int32_t row,
                           rc_jpeg *packet);

/* One shard on its way from the files. Starts out zeroed, and may be closed in that state. */
typedef struct rc_packet_load {
    rc_store *store;
    rc_segment_key key;
    struct rc_packet_read *reads;
    int32_t read_count;
    size_t header_bytes, bytes; /* the second is 0 until it has been read */
} rc_packet_load;

/* Sets `key`, and reads nothing yet. The shard's first packet is in `episode`. */
bool rc_packet_load_open(rc_packet_load *load, const rc_packet_shards *shards, int64_t shard,
                         int32_t episode, rc_error *error);
void rc_packet_load_close(rc_packet_load *load);

/* Does nothing the second time. */
bool rc_packet_load_read(rc_packet_load *load, const rc_engine *engine, rc_error *error);
void rc_packet_load_write(const rc_packet_load *load, char *segment);
