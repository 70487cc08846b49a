#include "daemon/containers/chunks/cache.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

enum { BUCKETS = 1 << 15 };

typedef struct cached_chunk {
    rc_chunk_cache_key key;
    size_t cost;
    int borrowers;
    bool filled;
    LIST_ENTRY(cached_chunk) in_bucket;
    TAILQ_ENTRY(cached_chunk) in_idle;
    max_align_t bytes[];
} cached_chunk;

struct rc_chunk_cache {
    pthread_mutex_t lock;
    pthread_cond_t settled;
    size_t budget, used;
    TAILQ_HEAD(, cached_chunk) idle; /* those not on loan, oldest first */
    LIST_HEAD(bucket, cached_chunk) buckets[BUCKETS];
};

rc_chunk_cache *rc_chunk_cache_open(size_t budget) {
    rc_chunk_cache *cache = calloc(1, sizeof *cache);
    if (!cache)
        return NULL;
    pthread_mutex_init(&cache->lock, NULL);
    pthread_cond_init(&cache->settled, NULL);
    cache->budget = budget;
    TAILQ_INIT(&cache->idle);
    return cache;
}

static void discard(rc_chunk_cache *cache, cached_chunk *old) {
    LIST_REMOVE(old, in_bucket);
    cache->used -= old->cost;
    free(old);
}

static void shrink_to(rc_chunk_cache *cache, size_t bytes) {
    for (cached_chunk *old = TAILQ_FIRST(&cache->idle), *next; old && cache->used > bytes;
         old = next) {
        next = TAILQ_NEXT(old, in_idle);
        TAILQ_REMOVE(&cache->idle, old, in_idle);
        discard(cache, old);
    }
}

void rc_chunk_cache_clear(rc_chunk_cache *cache) {
    pthread_mutex_lock(&cache->lock);
    shrink_to(cache, 0);
    pthread_mutex_unlock(&cache->lock);
}

void rc_chunk_cache_close(rc_chunk_cache *cache) {
    if (!cache)
        return;
    rc_chunk_cache_clear(cache);
    pthread_cond_destroy(&cache->settled);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

static cached_chunk *find(struct bucket *bucket, const rc_chunk_cache_key *key) {
    cached_chunk *each = LIST_FIRST(bucket);
    while (each && memcmp(&each->key, key, sizeof *key) != 0)
        each = LIST_NEXT(each, in_bucket);
    return each;
}

rc_chunk_cache_answer rc_chunk_cache_borrow(rc_chunk_cache *cache, rc_chunk_cache_key key,
                                            size_t size, bool wait, void **bytes) {
    struct bucket *bucket = &cache->buckets[(key.array.low + (uint64_t)key.part) % BUCKETS];
    pthread_mutex_lock(&cache->lock);
    cached_chunk *found;
    while ((found = find(bucket, &key)) && !found->filled && wait)
        pthread_cond_wait(&cache->settled, &cache->lock);
    rc_chunk_cache_answer answer = !found          ? RC_CHUNK_CACHE_EMPTY
                                   : found->filled ? RC_CHUNK_CACHE_READY
                                                   : RC_CHUNK_CACHE_BUSY;
    if (answer == RC_CHUNK_CACHE_READY && found->borrowers++ == 0)
        TAILQ_REMOVE(&cache->idle, found, in_idle);
    if (answer == RC_CHUNK_CACHE_EMPTY && !(found = malloc(sizeof *found + size)))
        answer = RC_CHUNK_CACHE_NO_MEMORY;
    if (answer == RC_CHUNK_CACHE_EMPTY) {
        *found = (cached_chunk){.key = key, .cost = sizeof *found + size, .borrowers = 1};
        LIST_INSERT_HEAD(bucket, found, in_bucket);
        cache->used += found->cost;
        shrink_to(cache, cache->budget);
    }
    *bytes = answer == RC_CHUNK_CACHE_READY || answer == RC_CHUNK_CACHE_EMPTY ? found->bytes : NULL;
    pthread_mutex_unlock(&cache->lock);
    return answer;
}

static cached_chunk *entry_of(void *bytes) {
    return (cached_chunk *)((char *)bytes - offsetof(cached_chunk, bytes));
}

void rc_chunk_cache_filled(rc_chunk_cache *cache, void *bytes) {
    pthread_mutex_lock(&cache->lock);
    entry_of(bytes)->filled = true;
    pthread_cond_broadcast(&cache->settled);
    pthread_mutex_unlock(&cache->lock);
}

/* What is over the budget stays until room is next needed, so that one huge chunk is still reused.
 */
void rc_chunk_cache_return(rc_chunk_cache *cache, void *bytes) {
    cached_chunk *lent = entry_of(bytes);
    pthread_mutex_lock(&cache->lock);
    if (!lent->filled) {
        discard(cache, lent);
        pthread_cond_broadcast(&cache->settled);
    } else if (--lent->borrowers == 0) {
        TAILQ_INSERT_TAIL(&cache->idle, lent, in_idle);
    }
    pthread_mutex_unlock(&cache->lock);
}
