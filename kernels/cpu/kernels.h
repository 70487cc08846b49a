/* The CPU's dense call and gather. Each spreads its targets over the pool, and waits for them. */
#pragma once

#include "kernels/backend.h"
#include "kernels/cpu/row.h"

/* `job` has passed rc_dense_check() and is not empty. */
void rc_cpu_resample(rc_pool *pool, rc_row_writer *write_row, const rc_resample *job);

void rc_cpu_gather(rc_pool *pool, rc_row_writer *write_row, const rc_recipe *recipe, rc_plan plan);

/* How many targets make a run that is worth waking a thread for: some tens of microseconds. */
static inline int64_t rc_cpu_grain(int64_t bytes_per_target) {
    enum { RUN_BYTES = 256 << 10, SEARCH_AS_BYTES = 256 };
    return RUN_BYTES / (bytes_per_target + SEARCH_AS_BYTES) + 1;
}
