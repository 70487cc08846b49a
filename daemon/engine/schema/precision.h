/* Finds the values that float32 would blur: a large offset with small steps, as in times since
 * 1970. It reads a few rows of a few episodes, and none of a type that float32 holds. */
#pragma once

#include "daemon/dataset/index/index.h"

/* An element of a stream's rows, and one step of it that float32 would spoil. */
typedef struct rc_blur {
    const rc_stream *stream;
    int64_t element;
    int32_t row;
    long double value, step;
} rc_blur;

typedef struct rc_blurs {
    rc_blur *list;
    size_t count;
} rc_blurs;

/* Adds those of one stream, in the entry of `data` whose first episode is `first`. */
bool rc_find_blurs(rc_store *store, const rc_index *index, const rc_episode *first, int32_t stream,
                   rc_arena *arena, rc_blurs *blurs, rc_error *error);
