/* How the ranks divide an epoch's positions. The daemon follows it and the client checks it. */
#pragma once

#include "proto/error.h"

#include <stdint.h>

typedef struct rc_stride {
    uint64_t samples; /* in an epoch, over all ranks */
    uint32_t batch_size, rank, world;
    bool drop_last;
} rc_stride;

/* One rank's share of a step: `count` positions from `first`, taken modulo the epoch's length. */
typedef struct rc_step {
    uint64_t first;
    uint32_t count; /* 0 when the epoch has ended */
    uint64_t next;  /* the positions that all ranks have consumed afterwards */
} rc_step;

/* Checks the batch size, rank and world. */
bool rc_stride_check(const rc_stride *stride, rc_error *error);
rc_step rc_step_at(const rc_stride *stride, uint64_t position);
uint64_t rc_steps_per_epoch(const rc_stride *stride);
