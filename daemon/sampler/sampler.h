/* The order of samples: a pure function of seed, epoch, weights and the episodes' sample counts. */
#pragma once

#include "proto/error.h"

#include <stdint.h>

typedef struct rc_sampler_episode {
    int32_t item; /* never decreasing */
    int32_t samples;
} rc_sampler_episode;

typedef struct rc_sample_id {
    int32_t episode;
    int32_t sample; /* counted within the episode */
} rc_sample_id;

typedef struct rc_sampler rc_sampler;

/* `weights` is NULL or has one for each item. An item with a positive weight has samples. */
bool rc_sampler_open(const rc_sampler_episode *episodes, int32_t episode_count,
                     const double *weights, int32_t item_count, bool shuffle, rc_sampler **sampler,
                     rc_error *error);
void rc_sampler_close(rc_sampler *sampler);

/* Of each item's draws in an epoch, which is all that the weights decide; 0 without weights. */
uint64_t rc_sampler_hash_weights(const rc_sampler *sampler);

/* The samples at `count` positions from `first`, wrapping round to the epoch's start. */
void rc_sampler_draw(const rc_sampler *sampler, uint64_t seed, uint64_t epoch, uint64_t first,
                     uint32_t count, rc_sample_id *samples);
