/* A device's memory under a byte budget. Reservations, for slots and staging, always win. Segments
 * of rows fill what is left and are shared by everyone who holds the same key.
 *
 * 1. Reservations and segments together never exceed the limit.
 * 2. A held segment stays where it is between rc_cache_enter and rc_cache_leave.
 * 3. A held segment gives way only to a reservation or to a segment of lower rank. Under a full
 *    shuffle every row is as likely as any other, so recency would only make it churn.
 *
 * Any thread may call any function, but between enter and leave only rc_segment_memory. */
#pragma once

#include "kernels/backend.h"

typedef struct rc_cache rc_cache;
typedef struct rc_segment rc_segment;

/* Names the contents: equal keys mean equal bytes. */
typedef struct rc_segment_key {
    uint64_t low, high;
} rc_segment_key;

/* `flag` is how users raise the limit, for messages. */
bool rc_cache_open(rc_backend *backend, size_t limit, const char *flag, rc_cache **cache,
                   rc_error *error);
void rc_cache_close(rc_cache *cache); /* once nothing is held or reserved */

size_t rc_cache_limit(const rc_cache *cache);

typedef struct rc_cache_use {
    size_t limit, reserved, segments; /* in bytes */
} rc_cache_use;

rc_cache_use rc_cache_look(const rc_cache *cache); /* never waits */

size_t rc_cache_footprint(const rc_cache *cache, size_t bytes); /* rounded up to whole pages */

/* Counts the footprint of an allocation that the caller makes. */
bool rc_cache_reserve(rc_cache *cache, size_t bytes, rc_error *error);
void rc_cache_unreserve(rc_cache *cache, size_t bytes);

/* For when the device is full although the budget is not: evicts segments of at least `bytes`, and
 * loads none in their place until something is unreserved. Evicts nothing if there are too few. */
bool rc_cache_shed(rc_cache *cache, size_t bytes);

/* NULL without host memory. A segment that nobody holds is kept until its room is needed. With
 * `bytes` 0 only a segment that the cache knows already is held. */
rc_segment *rc_cache_hold(rc_cache *cache, rc_segment_key key, size_t bytes, size_t rank);
void rc_cache_drop(rc_cache *cache, rc_segment *segment);
size_t rc_segment_bytes(const rc_segment *segment); /* at least as many as were asked for */

/* Memory for the caller to fill and then announce with rc_cache_end_load. NULL if the segment is
 * resident, is being loaded or does not fit. */
void *rc_cache_begin_load(rc_cache *cache, rc_segment *segment);
void rc_cache_end_load(rc_cache *cache, rc_segment *segment, bool filled);
bool rc_segment_is_absent(const rc_segment *segment); /* neither resident nor being loaded */

/* For whoever loads a segment of the host's cache: `gpu` pins it for as long as it stays. */
bool rc_segment_pin(rc_segment *segment, rc_backend *gpu, rc_error *error);

/* Moves whenever a segment has come or gone, or room has been freed. */
uint64_t rc_cache_version(const rc_cache *cache);

void rc_cache_enter(rc_cache *cache);
void rc_cache_leave(rc_cache *cache);
const char *rc_segment_memory(const rc_segment *segment); /* NULL unless resident */
