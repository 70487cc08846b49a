/* The inside of a feed: feed.c opens and closes it, feed_memory.c allocates its buffers, and
 * burst.c makes its batches. */
#pragma once

#include "daemon/engine/engine.h"
#include "daemon/engine/frames/frames.h"
#include "daemon/engine/ops/runner.h"
#include "daemon/engine/ring.h"
#include "daemon/engine/rows/planner.h"
#include "daemon/sampler/sampler.h"
#include "daemon/statistics/statistics.h"

typedef struct rc_feed rc_feed;

struct rc_feed {
    rc_engine *engine; /* points at `own_engine` */
    rc_engine own_engine;
    const char *label;
    rc_arena arena;
    rc_spec spec;
    rc_index index;
    rc_diagnostics diagnostics;
    rc_transform_plans plans;
    rc_statistics *statistics;
    rc_schema schema;
    rc_sampler *sampler;
    rc_sample_id *drawn; /* one batch */
    uint32_t batch_size;
    rc_residency residency;
    /* With two, rows are read into one while the GPU works on the other. The first one's queue
     * also takes the images, the ops and the copies to the client. */
    rc_staging stagings[2];
    int staging_count;
    rc_planner planner;
    rc_frames frames;
    rc_op_runner ops;
    rc_ring ring;
    rc_gatherer *gatherer;
    rc_buffer gatherer_memory;
    rc_kernel kernel;                     /* RC_KERNEL_AUTO until it has been measured */
    uint64_t samples, samples_from_files; /* made so far */
    rc_wire_opened description;
};

static inline rc_kernel rc_feed_kernel(const rc_feed *feed) {
    return feed->kernel == RC_KERNEL_AUTO ? RC_KERNEL_OPTIMIZED : feed->kernel;
}
