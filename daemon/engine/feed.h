/* A feed makes one client's batches: spec, index, sampler, plan, cache, kernel, slot. It needs no
 * socket. One thread at a time uses a feed; its description may be read by any. */
#pragma once

#include "daemon/dataset/index/index.h"
#include "daemon/engine/engine.h"
#include "proto/step.h"
#include "proto/wire.h"

typedef struct rc_feed rc_feed;

/* The order for one slot. */
typedef struct rc_fill {
    uint32_t slot, count;
    const rc_wire_anchor *anchors; /* the samples; or NULL for `count` positions from `first` */
    uint64_t seed, epoch, first;
    void *payload; /* the batch, if the client gets frames; the caller frees it in any case */
    struct rc_fill *next;
} rc_fill;

/* `label` starts the feed's lines in the log. It, `progress` and `meter` outlive the feed. */
bool rc_feed_open(rc_engine *engine, const rc_wire_open *request, const char *label,
                  rc_progress *progress, rc_meter *meter, rc_feed **feed, rc_error *error);
void rc_feed_close(rc_feed *feed);

const rc_wire_opened *rc_feed_description(const rc_feed *feed);
int rc_feed_ring_fd(const rc_feed *feed);

/* The text of a statistics file, valid until the feed is closed. The first call may read all rows
 * of the outputs that are not normalised. */
bool rc_feed_statistics(rc_feed *feed, const char **text, rc_error *error);

/* Fills a list of slots with as few launches as the staging buffer allows, and waits for them. */
bool rc_feed_fill(rc_feed *feed, rc_fill *fills, rc_error *error);

/* How many slots are worth filling at once: all from the cache, few while rows come from files. */
uint32_t rc_feed_burst(rc_feed *feed);

/* Warming loads a little more of the data into the cache. It changes no byte of any batch. */
bool rc_feed_can_warm(rc_feed *feed);
void rc_feed_warm(rc_feed *feed);
