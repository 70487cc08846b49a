#include "proto/step.h"

#include "proto/wire.h"

bool rc_stride_check(const rc_stride *stride, rc_error *error) {
    if (stride->batch_size < 1 || stride->batch_size > RC_MAX_BATCH_SIZE)
        return rc_fail(error, RC_ERROR_USAGE, "batch_size must be from 1 to %d, not %d",
                       RC_MAX_BATCH_SIZE, (int32_t)stride->batch_size);
    if (stride->world < 1 || stride->world > RC_MAX_WORLD)
        return rc_fail(error, RC_ERROR_USAGE, "world must be from 1 to %d, not %d", RC_MAX_WORLD,
                       (int32_t)stride->world);
    if (stride->rank >= stride->world)
        return rc_fail(error, RC_ERROR_USAGE, "rank must be from 0 to %u when world is %u, not %d",
                       stride->world - 1, stride->world, (int32_t)stride->rank);
    return true;
}

rc_step rc_step_at(const rc_stride *stride, uint64_t position) {
    uint64_t whole = (uint64_t)stride->batch_size * stride->world;
    uint64_t left = position < stride->samples ? stride->samples - position : 0;
    rc_step step = {.count = stride->batch_size, .next = position + whole};
    if (left < whole) {
        step.count = stride->drop_last ? 0 : (uint32_t)((left + stride->world - 1) / stride->world);
        step.next = stride->samples;
    }
    step.first = position + (uint64_t)stride->rank * step.count;
    return step;
}

uint64_t rc_steps_per_epoch(const rc_stride *stride) {
    uint64_t whole = (uint64_t)stride->batch_size * stride->world;
    return (stride->samples + (stride->drop_last ? 0 : whole - 1)) / whole;
}
