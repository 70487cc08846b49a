/* Bounds on what a spec or a file may ask for, so that neither can take the daemon's memory or
 * time. Those that a client must know too are in proto/wire.h. docs/limits.md states them all. */
#pragma once

#include <stdint.h>

/* The spec's text. An alias counts as all that it stands for. */
enum {
    RC_MAX_SPEC_DEPTH = 32,
    RC_MAX_SPEC_VALUES = 1 << 20,
    RC_MAX_VALUE_BYTES = 4096,
    RC_MAX_KEYS = 1024,
    RC_MAX_YAML_ANCHORS = 1024,
    RC_MAX_YAML_ALIASES = 1 << 16,
    RC_MAX_PARSED_SPEC_BYTES = 256 << 20
};

/* What the spec says. */
enum {
    RC_MAX_STREAMS = 1024,
    RC_MAX_OUTPUTS = 256,
    RC_MAX_STEPS = 1 << 16,
    RC_MAX_ATTENTION_STEPS = 1 << 13,
    RC_MAX_STEP_DISTANCE = 1 << 30,
    RC_MAX_STAGE_ENTRIES = 256, /* of `relative`, and of `normalize` */
    RC_MAX_OPS = 64,
    RC_MAX_COLUMNS = 1 << 20, /* that are chosen, or pass stages or statistics */
    RC_MAX_TRANSFORM_BYTES = 1 << 30
};

/* What files hold. */
enum {
    RC_MAX_IMAGE_SIDE = 1 << 14,
    RC_MAX_IMAGE_PIXELS = 1 << 26,
    RC_MAX_CHUNK_BYTES = 1 << 30,  /* inflated */
    RC_MAX_STAMPS = 1 << 26,       /* of one episode's clock */
    RC_MAX_FIELD_VALUES = 1 << 24, /* that a row takes from a table */
    RC_MAX_EPISODES = 1 << 22,
    RC_MAX_GROUP_DEPTH = 64,            /* where a whole file is listed or copied */
    RC_MAX_STATISTICS_BYTES = 64 << 20, /* of all a spec's files together */
    RC_MAX_STATISTICS_VALUES = 1 << 21
};

/* A rate, in a spec or in a file. */
#define RC_MIN_HZ 1e-6
#define RC_MAX_HZ 1e9

#define RC_MAX_INDEX_BYTES ((uint64_t)16 << 30)
#define RC_MAX_BATCH_BYTES ((uint64_t)64 << 30)
