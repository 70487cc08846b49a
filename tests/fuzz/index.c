/* The saved index, behind its checksum. What decodes encodes to bytes that decode alike, and can be
 * used: each anchor picks rows that exist, and reading them stays within their buffers. */
#include "daemon/containers/hdf5/locator.h"
#include "daemon/dataset/index/codec.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

enum { MOST_BYTES = 1 << 16 };

static void check_picks(const rc_episode *episode, const rc_stream *stream, int32_t anchor) {
    for (int32_t step = -1; step <= 1; step++) {
        rc_pick pick =
            rc_stream_pick_at(stream, rc_target_of(&episode->anchors.clock, anchor, step, 0));
        HOLD(pick.row >= 0 && pick.row + (pick.weight != 0) < stream->timeline.clock.count);
    }
}

static void spread_last_chunk(const rc_array *array) {
    const rc_chunking *chunking = rc_locator_of(array)->chunking;
    if (chunking->bytes > MOST_BYTES || rc_row_bytes(&array->row) > MOST_BYTES)
        return;
    uint8_t *chunk = calloc(1, chunking->bytes), *row = malloc(rc_row_bytes(&array->row));
    HOLD(chunk && row);
    rc_chunking_to_rows(chunking, chunking->columns - 1,
                        chunk + chunking->bytes - rc_chunking_slice(chunking), 1, row);
    free(row);
    free(chunk);
}

/* Zeros in memory stand in for a file. */
static void read_last_row(rc_stream stream) {
    rc_array *array = &stream.view.array;
    size_t size = rc_row_bytes(&stream.view.row),
           all = (size_t)array->rows * rc_row_bytes(&array->row);
    if (stream.view.codec || size > MOST_BYTES || all > MOST_BYTES)
        return;
    uint8_t *zeros = calloc(1, all), *a = malloc(size), *b = malloc(size);
    HOLD(zeros && a && b);
    array->values = array->values ? array->values : zeros;
    rc_rows last = {NULL, stream.timeline.clock.count - 1, 1};
    if (rc_stream_read(NULL, &stream, last, memset(a, 0x55, size), NULL))
        HOLD(rc_stream_read(NULL, &stream, last, memset(b, 0xaa, size), NULL) &&
             memcmp(a, b, size) == 0);
    free(b);
    free(a);
    free(zeros);
}

static void use_episode(const rc_episode *episode, int32_t stream_count) {
    int32_t last = episode->first_anchor + episode->samples - 1;
    HOLD(episode->name && episode->file->path);
    HOLD(episode->samples == 0 || rc_episode_frame(episode, last) >= 0);
    for (const rc_stream *s = episode->streams; s < episode->streams + stream_count; s++) {
        rc_stream_identity(s, &(rc_identity){0});
        if (episode->samples > 0) {
            check_picks(episode, s, episode->first_anchor);
            check_picks(episode, s, last);
        }
        if (rc_locator_of(&s->view.array)->chunking)
            spread_last_chunk(&s->view.array);
        read_last_row(*s);
    }
}

bool fuzz_one(const uint8_t *data, size_t size) {
    rc_index index, again;
    rc_names warnings;
    if (!rc_index_decode(data, size, &index, &warnings))
        return false;
    for (int32_t i = 0; i < index.episode_count; i++)
        use_episode(&index.episodes[i], index.stream_count);
    uint8_t *first, *second;
    size_t first_size, second_size;
    HOLD(rc_index_encode(&index, warnings, &first, &first_size) &&
         rc_index_decode(first, first_size, &again, &warnings));
    HOLD(rc_index_encode(&again, warnings, &second, &second_size));
    HOLD(first_size == second_size && memcmp(first, second, first_size) == 0);
    free(second);
    free(first);
    rc_index_free(&again);
    rc_index_free(&index);
    return true;
}
