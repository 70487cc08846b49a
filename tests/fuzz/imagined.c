#include "tests/fuzz/imagined.h"

#include "daemon/dataset/rules/rules.h"

#include "tests/fuzz/fuzz.h"

#include <math.h>

enum { ROWS = 4 };

static rc_row_type row_of(const char *path) {
    switch (path[0]) {
    case 'c':
        return (rc_row_type){RC_UINT8, 3, {6, 8, 3}, 144};
    case 'g':
        return (rc_row_type){RC_INT32, 0, {0}, 1};
    case 'm':
        return (rc_row_type){RC_FLOAT32, 2, {2, 3}, 6};
    case 'p':
        return (rc_row_type){RC_FLOAT32, 1, {8}, 8};
    default:
        return (rc_row_type){RC_FLOAT32, 1, {12}, 12};
    }
}

static rc_stream imagine_stream(const rc_stream_spec *spec, const rc_file *file) {
    static const float values[144 / sizeof(float) * ROWS] = {1, -2, 3, 0.5f, 0.5f, 0.5f, 0.5f, 7};
    rc_row_type row = row_of(spec->source.path);
    rc_array array = {.file = file,
                      .backing = file,
                      .path = spec->source.path,
                      .row = row,
                      .rows = ROWS,
                      .values = values};
    return (rc_stream){.view = {.array = array, .row = row},
                       .timeline.clock = {.rate = 10, .count = ROWS},
                       .kinds = spec->kinds,
                       .image = rc_image_kind_of(spec, &row),
                       .interp = rc_stream_interp(spec, &(rc_view){.row = row}),
                       .max_gap = INFINITY};
}

rc_index imagine_index(const rc_spec *spec) {
    static const rc_file file = {.path = "imagined.h5"};
    rc_index index = {.episode_count = spec->item_count,
                      .samples = (uint64_t)spec->item_count * ROWS};
    index.episodes = rc_arena_array(&index.arena, (size_t)spec->item_count, sizeof(rc_episode));
    for (int32_t item = 0; item < spec->item_count; item++) {
        rc_stream *streams =
            rc_arena_array(&index.arena, (size_t)spec->stream_count, sizeof *streams);
        HOLD(index.episodes && streams);
        for (int32_t i = 0; i < spec->stream_count; i++)
            streams[i] = imagine_stream(&spec->items[item].streams[i], &file);
        index.episodes[item] = (rc_episode){.item = item,
                                            .file = &file,
                                            .name = "episode",
                                            .streams = streams,
                                            .in_seconds = true,
                                            .anchors = streams->timeline,
                                            .samples = ROWS};
    }
    return index;
}
