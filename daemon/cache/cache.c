#include "daemon/cache/cache.h"

#include "daemon/base/text.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { BUCKETS = 4096 };

struct rc_segment {
    rc_segment_key key;
    size_t bytes, rank;
    int holders;
    rc_backend *pinned_by;
    _Atomic(void *) loading; /* its memory while a holder fills it */
    _Atomic(char *) memory;  /* its memory once filled */
    rc_segment *next_in_bucket;
    rc_segment *next_resident; /* newest first */
};

struct rc_cache {
    rc_backend *backend;
    const char *flag;
    size_t limit;
    atomic_ullong version;
    pthread_rwlock_t readers; /* taken before `lock`, and exclusively to evict a held segment */
    pthread_mutex_t lock;     /* guards the rest */
    pthread_cond_t load_ended;
    atomic_size_t reserved, loading, resident; /* read without it too */
    bool is_device_full;
    rc_segment *residents;
    rc_segment *buckets[BUCKETS];
};

bool rc_cache_open(rc_backend *backend, size_t limit, const char *flag, rc_cache **cache,
                   rc_error *error) {
    rc_cache *made = calloc(1, sizeof *made);
    if (!made)
        return rc_fail_memory(error);
    made->backend = backend;
    made->flag = flag;
    made->limit = limit;
    /* Busy readers overlap for ever, and would starve an eviction by default. */
    pthread_rwlockattr_t fairness;
    pthread_rwlockattr_init(&fairness);
    pthread_rwlockattr_setkind_np(&fairness, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&made->readers, &fairness);
    pthread_rwlockattr_destroy(&fairness);
    pthread_mutex_init(&made->lock, NULL);
    pthread_cond_init(&made->load_ended, NULL);
    *cache = made;
    return true;
}

size_t rc_cache_limit(const rc_cache *cache) {
    return cache->limit;
}

rc_cache_use rc_cache_look(const rc_cache *cache) {
    return (rc_cache_use){cache->limit, cache->reserved, cache->resident};
}

uint64_t rc_cache_version(const rc_cache *cache) {
    return cache->version;
}

void rc_cache_enter(rc_cache *cache) {
    pthread_rwlock_rdlock(&cache->readers);
}

void rc_cache_leave(rc_cache *cache) {
    pthread_rwlock_unlock(&cache->readers);
}

const char *rc_segment_memory(const rc_segment *segment) {
    return atomic_load_explicit(&segment->memory, memory_order_acquire);
}

size_t rc_segment_bytes(const rc_segment *segment) {
    return segment->bytes;
}

size_t rc_cache_footprint(const rc_cache *cache, size_t bytes) {
    size_t unit = cache->backend->granularity;
    return (bytes + unit - 1) / unit * unit;
}

static size_t room(const rc_cache *cache) {
    return cache->limit - cache->reserved - cache->loading - cache->resident;
}

static void forget_if_unused(rc_cache *cache, rc_segment *segment) {
    if (segment->holders > 0 || segment->memory)
        return;
    rc_segment **link = &cache->buckets[segment->key.low % BUCKETS];
    while (*link != segment)
        link = &(*link)->next_in_bucket;
    *link = segment->next_in_bucket;
    free(segment);
}

/* The order in which segments give way: those that nobody holds, then the highest ranks. */
static size_t expendability(const rc_segment *segment) {
    return segment->holders == 0 ? SIZE_MAX : segment->rank;
}

static void free_memory(rc_cache *cache, rc_segment *segment, void *memory) {
    if (segment->pinned_by)
        segment->pinned_by->ops->unpin(segment->pinned_by, memory);
    segment->pinned_by = NULL;
    cache->backend->ops->free(cache->backend, memory);
}

/* There must be a resident. Of equals the oldest goes. */
static void evict_one(rc_cache *cache) {
    rc_segment **worst = &cache->residents;
    for (rc_segment **link = worst; *link; link = &(*link)->next_resident)
        if (expendability(*link) >= expendability(*worst))
            worst = link;
    rc_segment *segment = *worst;
    *worst = segment->next_resident;
    free_memory(cache, segment, segment->memory);
    segment->memory = NULL;
    cache->resident -= segment->bytes;
    cache->version++;
    forget_if_unused(cache, segment);
}

static size_t room_above(const rc_cache *cache, size_t rank) {
    size_t bytes = room(cache);
    for (const rc_segment *each = cache->residents; each; each = each->next_resident)
        bytes += expendability(each) > rank ? each->bytes : 0;
    return bytes;
}

/* Evicts nothing unless that makes enough room. It may let go of the lock meanwhile. */
static bool make_room(rc_cache *cache, size_t bytes, size_t rank) {
    if (room(cache) >= bytes)
        return true;
    if (room_above(cache, rank) < bytes)
        return false;
    bool touches_held = room_above(cache, SIZE_MAX - 1) < bytes;
    if (touches_held) {
        pthread_mutex_unlock(&cache->lock);
        pthread_rwlock_wrlock(&cache->readers);
        pthread_mutex_lock(&cache->lock);
    }
    bool possible = room_above(cache, rank) >= bytes;
    while (possible && cache->residents && room(cache) < bytes)
        evict_one(cache);
    if (touches_held)
        pthread_rwlock_unlock(&cache->readers);
    return possible;
}

void rc_cache_close(rc_cache *cache) {
    if (!cache)
        return;
    while (cache->residents)
        evict_one(cache);
    pthread_cond_destroy(&cache->load_ended);
    pthread_mutex_destroy(&cache->lock);
    pthread_rwlock_destroy(&cache->readers);
    free(cache);
}

bool rc_cache_reserve(rc_cache *cache, size_t bytes, rc_error *error) {
    bytes = rc_cache_footprint(cache, bytes);
    pthread_mutex_lock(&cache->lock);
    bool ok;
    while (!(ok = make_room(cache, bytes, 0)) && bytes <= cache->limit - cache->reserved)
        pthread_cond_wait(&cache->load_ended, &cache->lock);
    if (ok)
        cache->reserved += bytes;
    else
        rc_error_set(error, RC_ERROR_RESOURCE,
                     "batches of this size need another %s, but the daemon's %s is %s and %s of it "
                     "is taken; raise that, or lower the batch size",
                     rc_size_text(bytes).text, cache->flag, rc_size_text(cache->limit).text,
                     rc_size_text(cache->reserved).text);
    pthread_mutex_unlock(&cache->lock);
    return ok;
}

void rc_cache_unreserve(rc_cache *cache, size_t bytes) {
    pthread_mutex_lock(&cache->lock);
    cache->reserved -= rc_cache_footprint(cache, bytes);
    cache->is_device_full = false;
    cache->version++;
    pthread_mutex_unlock(&cache->lock);
}

bool rc_cache_shed(rc_cache *cache, size_t bytes) {
    pthread_mutex_lock(&cache->lock);
    bool shed = make_room(cache, room(cache) + bytes, 0);
    cache->is_device_full |= shed;
    pthread_mutex_unlock(&cache->lock);
    return shed;
}

rc_segment *rc_cache_hold(rc_cache *cache, rc_segment_key key, size_t bytes, size_t rank) {
    pthread_mutex_lock(&cache->lock);
    rc_segment **link = &cache->buckets[key.low % BUCKETS];
    while (*link && ((*link)->key.low != key.low || (*link)->key.high != key.high))
        link = &(*link)->next_in_bucket;
    if (!*link && bytes > 0 && (*link = calloc(1, sizeof **link))) {
        (*link)->key = key;
        (*link)->bytes = rc_cache_footprint(cache, bytes);
        (*link)->rank = rank + 1; /* 0 is a reservation's */
    }
    rc_segment *segment = *link;
    if (segment)
        segment->holders++;
    pthread_mutex_unlock(&cache->lock);
    return segment;
}

void rc_cache_drop(rc_cache *cache, rc_segment *segment) {
    pthread_mutex_lock(&cache->lock);
    segment->holders--;
    cache->version++;
    forget_if_unused(cache, segment);
    pthread_mutex_unlock(&cache->lock);
}

/* In this order, since a load sets the second before it clears the first. */
bool rc_segment_is_absent(const rc_segment *segment) {
    return !segment->loading && !segment->memory;
}

bool rc_segment_pin(rc_segment *segment, rc_backend *gpu, rc_error *error) {
    bool ok = gpu->ops->pin(gpu, segment->loading, segment->bytes, error);
    segment->pinned_by = ok ? gpu : NULL;
    return ok;
}

void *rc_cache_begin_load(rc_cache *cache, rc_segment *segment) {
    void *memory = NULL;
    pthread_mutex_lock(&cache->lock);
    /* The device may be full in spite of the budget. The rows are then streamed. */
    if (!cache->is_device_full && rc_segment_is_absent(segment) &&
        make_room(cache, segment->bytes, segment->rank) && rc_segment_is_absent(segment) &&
        cache->backend->ops->alloc(cache->backend, segment->bytes, &memory, NULL)) {
        segment->loading = memory;
        cache->loading += segment->bytes;
    }
    pthread_mutex_unlock(&cache->lock);
    return memory;
}

void rc_cache_end_load(rc_cache *cache, rc_segment *segment, bool filled) {
    pthread_mutex_lock(&cache->lock);
    cache->loading -= segment->bytes;
    if (filled) {
        cache->resident += segment->bytes;
        segment->next_resident = cache->residents;
        cache->residents = segment;
        segment->memory = segment->loading;
        cache->version++;
    } else {
        free_memory(cache, segment, segment->loading);
    }
    segment->loading = NULL;
    pthread_cond_broadcast(&cache->load_ended);
    pthread_mutex_unlock(&cache->lock);
}
