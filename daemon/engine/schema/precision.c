#include "daemon/engine/schema/precision.h"

#include <math.h>

/* Wider rows are frames or clouds, whose elements are no signals. */
enum { EPISODES = 4, RUNS = 3, RUN_ROWS = 8, MOST_ELEMENTS = 4096 };

/* Radians and metres in a room stay under the offset, and a joint at rest under the motion. */
static const long double least_offset = 32, least_motion = RC_DEFAULT_EPS;

/* What one element of the rows does in one episode. */
typedef struct trace {
    long double last, min, max, blurred_motion;
    int32_t steps, blurred_steps;
    rc_blur example;
} trace;

static void follow(trace *t, rc_blur at) {
    if (!isfinite(at.value))
        return;
    at.step = at.value - t->last;
    long double rounded_step = (long double)(float)at.value - (long double)(float)t->last;
    t->last = at.value;
    t->min = fminl(t->min, at.value);
    t->max = fmaxl(t->max, at.value);
    if (isnan(at.step) || at.step == 0)
        return;
    t->steps++;
    if (fabsl(rounded_step - at.step) <= fabsl(at.step) / 4)
        return;
    t->blurred_motion += fabsl(at.step);
    if (t->blurred_steps++ == 0)
        t->example = at;
}

/* Steps that are tiny themselves count where they add up to the motion, as a longitude's do. */
static bool is_blurred(const trace *t, int32_t rows) {
    if (2 * t->blurred_steps <= t->steps)
        return false;
    long double step = t->blurred_motion / t->blurred_steps, range = t->max - t->min;
    return step >= least_motion || (fabsl(t->example.value) >= least_offset &&
                                    range >= least_motion && 4 * step * rows >= range);
}

/* Runs of rows from the start to the end. Those that cannot be read are a fault of their batches.
 */
static void follow_episode(rc_store *store, const rc_stream *stream, void *rows, trace *traces) {
    const rc_row_type *type = &stream->view.row;
    int32_t count = stream->timeline.clock.count, length = count < RUN_ROWS ? count : RUN_ROWS;
    /* A constant's steps are those between episodes. */
    for (trace *t = traces; t < traces + type->elements; t++)
        *t = (trace){.last = count == 1 ? t->last : NAN, .min = INFINITY, .max = -INFINITY};
    for (int64_t run = 0, end = 0; run < RUNS; run++) {
        int64_t first = (count - length) * run / (RUNS - 1);
        rc_rows part = {NULL, (int32_t)(first > end ? first : end), 0};
        end = first + length;
        part.count = (int32_t)end - part.first;
        if (part.count == 0 || !rc_stream_read(store, stream, part, rows, &(rc_error){0}))
            continue;
        for (int64_t i = 0; i < part.count * type->elements; i++)
            follow(&traces[i % type->elements],
                   (rc_blur){stream, i % type->elements, part.first + (int32_t)(i / type->elements),
                             .value = rc_element_at(rows, type->dtype, (size_t)i)});
    }
}

static bool can_blur(const rc_row_type *row) {
    return row->dtype != RC_FLOAT32 && rc_dtype_size(row->dtype) >= sizeof(float);
}

bool rc_find_blurs(rc_store *store, const rc_index *index, const rc_episode *first, int32_t stream,
                   rc_arena *arena, rc_blurs *blurs, rc_error *error) {
    int64_t count = 0, elements = first->streams[stream].view.row.elements;
    if (elements > MOST_ELEMENTS)
        return true;
    while (first + count < index->episodes + index->episode_count &&
           first[count].item == first->item)
        count++;
    trace *traces = rc_arena_array(arena, (size_t)elements, sizeof *traces);
    void *rows = rc_arena_array(arena, (size_t)elements * RUN_ROWS, sizeof(double));
    if (!traces || !rows)
        return rc_fail_memory(error);
    for (int64_t i = 0; i < elements; i++)
        traces[i].last = NAN;
    /* The first two are neighbours, for the sake of constants. */
    const int64_t positions[EPISODES] = {0, 1, count / 2, count - 1};
    for (int64_t e = 0, next = 0; e < EPISODES && next < count; e++) {
        if (positions[e] < next)
            continue;
        next = positions[e] + 1;
        const rc_stream *own = &first[positions[e]].streams[stream];
        if (!can_blur(&own->view.row))
            continue;
        follow_episode(store, own, rows, traces);
        for (const trace *t = traces; t < traces + elements; t++) {
            if (!is_blurred(t, own->timeline.clock.count))
                continue;
            if (!(blurs->list = rc_arena_grow(arena, blurs->list, blurs->count, sizeof(rc_blur))))
                return rc_fail_memory(error);
            blurs->list[blurs->count++] = t->example;
        }
    }
    return true;
}
