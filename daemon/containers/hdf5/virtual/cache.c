#include "daemon/containers/hdf5/virtual/virtual.h"
#include "daemon/files/access_log.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

enum { MOST_KEPT = 256 };

typedef struct entry {
    rc_virtual virtual;
    uint64_t key;
    const rc_access_log *log; /* that has heard of its sources */
    int users;                /* the list is one */
    TAILQ_ENTRY(entry) in_list;
} entry;

struct rc_virtual_cache {
    /* Held while one is opened, so that one thread does that. Its sources may be virtual too. */
    pthread_mutex_t lock;
    TAILQ_HEAD(entries, entry) list; /* the latest first */
    int count;
};

rc_virtual_cache *rc_virtual_cache_open(void) {
    rc_virtual_cache *cache = malloc(sizeof *cache);
    if (cache)
        *cache = (rc_virtual_cache){PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
                                    TAILQ_HEAD_INITIALIZER(cache->list), 0};
    return cache;
}

void rc_virtual_cache_close(rc_virtual_cache *cache) {
    free(cache);
}

static void let_go(rc_store *store, entry *e) {
    if (--e->users > 0)
        return;
    rc_virtual_close(store, &e->virtual);
    free(e);
}

static void shrink_to(rc_store *store, int count) {
    rc_virtual_cache *cache = rc_store_virtual_cache(store);
    for (entry *last = TAILQ_LAST(&cache->list, entries), *before; cache->count > count;
         last = before, cache->count--) {
        before = TAILQ_PREV(last, entries, in_list);
        TAILQ_REMOVE(&cache->list, last, in_list);
        let_go(store, last);
    }
}

void rc_virtual_cache_clear(rc_store *store) {
    rc_virtual_cache *cache = rc_store_virtual_cache(store);
    pthread_mutex_lock(&cache->lock);
    shrink_to(store, 0);
    pthread_mutex_unlock(&cache->lock);
}

static uint64_t key_of(const rc_array *array) {
    return rc_array_identity(array).low;
}

static entry *find(rc_virtual_cache *cache, const rc_array *array) {
    uint64_t key = cache->count ? key_of(array) : 0;
    entry *e = TAILQ_FIRST(&cache->list);
    while (e && !(e->key == key && (array->sources ? e->virtual.hash == array->sources
                                                   : e->log == rc_access_log_current())))
        e = TAILQ_NEXT(e, in_list);
    return e;
}

bool rc_virtual_is_known(rc_store *store, const rc_array *array) {
    rc_virtual_cache *cache = rc_store_virtual_cache(store);
    if (pthread_mutex_trylock(&cache->lock) != 0)
        return false;
    bool known = find(cache, array) != NULL;
    pthread_mutex_unlock(&cache->lock);
    return known;
}

static bool fail_changed(const rc_array *array, const rc_virtual *virtual, rc_error *error) {
    const rc_file *newest = array->holder;
    for (const rc_mapping *m = virtual->mappings; m < virtual->mappings + virtual->count; m++)
        if (m == virtual->mappings ||
            m->source.holder->version.changed_ns > newest->version.changed_ns)
            newest = m->source.holder;
    return rc_array_fail(array, error,
                         "a source has changed since it was indexed, of which the newest is %s; "
                         "open the loader again",
                         newest->path);
}

static entry *open_entry(rc_store *store, const rc_array *array, rc_error *error) {
    entry *e = malloc(sizeof *e);
    if (!e) {
        (void)rc_fail_memory(error);
        return NULL;
    }
    *e = (entry){.key = key_of(array), .log = rc_access_log_current(), .users = 1};
    const rc_virtual *virtual = &e->virtual;
    if (rc_virtual_open(store, array, &e->virtual, error) &&
        (!array->sources ||
         (virtual->fault ? rc_array_fail(array, error, "%s", virtual->fault)
                         : virtual->hash == array->sources || fail_changed(array, virtual, error))))
        return e;
    let_go(store, e);
    return NULL;
}

bool rc_virtual_borrow(rc_store *store, const rc_array *array, const rc_virtual **virtual,
                       rc_error *error) {
    rc_virtual_cache *cache = rc_store_virtual_cache(store);
    pthread_mutex_lock(&cache->lock);
    entry *e = find(cache, array);
    if (e)
        TAILQ_REMOVE(&cache->list, e, in_list);
    else if ((e = open_entry(store, array, error)))
        cache->count++;
    if (e) {
        TAILQ_INSERT_HEAD(&cache->list, e, in_list);
        e->users++;
        *virtual = &e->virtual;
        shrink_to(store, MOST_KEPT);
    }
    pthread_mutex_unlock(&cache->lock);
    return e != NULL;
}

void rc_virtual_return(rc_store *store, const rc_virtual *virtual) {
    if (!virtual)
        return;
    rc_virtual_cache *cache = rc_store_virtual_cache(store);
    pthread_mutex_lock(&cache->lock);
    let_go(store, (entry *)virtual);
    pthread_mutex_unlock(&cache->lock);
}
