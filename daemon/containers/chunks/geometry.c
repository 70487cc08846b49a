#include "daemon/containers/chunks/geometry.h"

#include <string.h>

static int64_t chunks_along(const rc_chunking *chunking, int axis) {
    return ((int64_t)chunking->extent[axis] + chunking->chunk[axis] - 1) / chunking->chunk[axis];
}

bool rc_chunking_shape(rc_chunking *chunking, int rank, const uint64_t *extent,
                       const uint64_t *chunk) {
    chunking->rank = rank;
    chunking->bytes = chunking->element;
    chunking->columns = 1;
    for (int axis = 0; axis < rank; axis++) {
        if (chunk[axis] == 0 || chunk[axis] > INT32_MAX / chunking->bytes)
            return false;
        chunking->bytes *= chunk[axis];
        chunking->extent[axis] = (int32_t)extent[axis];
        chunking->chunk[axis] = (int32_t)chunk[axis];
        chunking->columns *= axis ? chunks_along(chunking, axis) : 1;
    }
    chunking->slabs = chunks_along(chunking, 0);
    return true;
}

void rc_chunking_origin(const rc_chunking *chunking, int64_t number, uint64_t *origin) {
    for (int axis = chunking->rank - 1; axis >= 0; axis--) {
        int64_t along = chunks_along(chunking, axis);
        origin[axis] = (uint64_t)(axis ? number % along : number) * (uint64_t)chunking->chunk[axis];
        number /= along;
    }
}

/* Nested loops around a copy of `run` bytes, innermost first. Side 0 is the chunk, 1 the rows. */
typedef struct loops {
    size_t run, start; /* `start` is on the rows' side */
    int depth;
    size_t count[RC_MAX_ROW_RANK + 1], stride[2][RC_MAX_ROW_RANK + 1];
} loops;

static loops plan_loops(const rc_chunking *chunking, int64_t column, int32_t rows) {
    uint64_t origin[RC_MAX_ROW_RANK + 1];
    rc_chunking_origin(chunking, column, origin);
    loops plan = {.run = chunking->element, .count = {1}};
    size_t in_chunk = plan.run, in_rows = plan.run;
    for (int axis = chunking->rank - 1; axis >= 0; axis--) {
        size_t length = (size_t)chunking->chunk[axis];
        size_t left = (size_t)chunking->extent[axis] - origin[axis];
        size_t count = axis == 0 ? (size_t)rows : left < length ? left : length;
        plan.start += origin[axis] * in_rows;
        if (plan.depth == 0 && in_chunk == plan.run && in_rows == plan.run) {
            plan.run *= count;
        } else {
            plan.count[plan.depth] = count;
            plan.stride[0][plan.depth] = in_chunk;
            plan.stride[1][plan.depth++] = in_rows;
        }
        in_chunk *= length;
        in_rows *= (size_t)chunking->extent[axis];
    }
    return plan;
}

static inline __attribute__((always_inline)) void copy_strided(uint8_t *to, size_t to_stride,
                                                               const uint8_t *from,
                                                               size_t from_stride, size_t count,
                                                               size_t run) {
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * to_stride, from + i * from_stride, run);
}

static void run_loops(const loops *plan, int to_side, uint8_t *to, const uint8_t *from) {
    const size_t *to_stride = plan->stride[to_side], *from_stride = plan->stride[!to_side];
    size_t turn[RC_MAX_ROW_RANK + 1] = {0};
    for (int level = 0; level == 0 || level < plan->depth;) {
        /* Automatic chunks split off single channels and columns, so short runs are the rule. */
        if (plan->run == 1)
            copy_strided(to, *to_stride, from, *from_stride, *plan->count, 1);
        else if (plan->run == 4)
            copy_strided(to, *to_stride, from, *from_stride, *plan->count, 4);
        else if (plan->run == 8)
            copy_strided(to, *to_stride, from, *from_stride, *plan->count, 8);
        else
            copy_strided(to, *to_stride, from, *from_stride, *plan->count, plan->run);
        for (level = 1; level < plan->depth && ++turn[level] == plan->count[level]; level++) {
            to -= (plan->count[level] - 1) * to_stride[level];
            from -= (plan->count[level] - 1) * from_stride[level];
            turn[level] = 0;
        }
        if (level < plan->depth)
            to += to_stride[level], from += from_stride[level];
    }
}

void rc_chunking_to_rows(const rc_chunking *chunking, int64_t column, const uint8_t *slices,
                         int32_t count, uint8_t *rows) {
    loops plan = plan_loops(chunking, column, count);
    run_loops(&plan, 1, rows + plan.start, slices);
}

void rc_chunking_from_rows(const rc_chunking *chunking, int64_t column, const uint8_t *rows,
                           int32_t count, uint8_t *slices) {
    loops plan = plan_loops(chunking, column, count);
    run_loops(&plan, 0, slices, rows + plan.start);
}
