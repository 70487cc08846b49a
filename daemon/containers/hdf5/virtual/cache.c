#include "daemon/containers/hdf5/virtual/cache.h"

#include "daemon/containers/hdf5/locator.h"
#include "daemon/files/access_log.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

enum { MOST_KEPT = 256 };

typedef struct kept_virtual {
    rc_virtual virtual;
    uint64_t key;
    const rc_access_log *log; /* that has heard of its sources */
    int users;                /* the list is one */
    TAILQ_ENTRY(kept_virtual) in_list;
} kept_virtual;

static struct {
    /* Held while one is opened, so that one thread does that. Its sources may be virtual too. */
    pthread_mutex_t lock;
    TAILQ_HEAD(entries, kept_virtual) list; /* the latest first */
    int count;
} cache = {PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP, TAILQ_HEAD_INITIALIZER(cache.list), 0};

static void let_go(kept_virtual *e) {
    if (--e->users > 0)
        return;
    rc_virtual_close(&e->virtual);
    free(e);
}

static void shrink_to(int count) {
    for (kept_virtual *last = TAILQ_LAST(&cache.list, entries), *before; cache.count > count;
         last = before, cache.count--) {
        before = TAILQ_PREV(last, entries, in_list);
        TAILQ_REMOVE(&cache.list, last, in_list);
        let_go(last);
    }
}

void rc_virtual_cache_clear(void) {
    pthread_mutex_lock(&cache.lock);
    shrink_to(0);
    pthread_mutex_unlock(&cache.lock);
}

static uint64_t key_of(const rc_array *array) {
    return rc_array_identity(array).low;
}

static kept_virtual *find(const rc_array *array) {
    uint64_t key = cache.count ? key_of(array) : 0;
    kept_virtual *e = TAILQ_FIRST(&cache.list);
    while (e && !(e->key == key &&
                  (rc_locator_of(array)->sources ? e->virtual.hash == rc_locator_of(array)->sources
                                                 : e->log == rc_access_log_current())))
        e = TAILQ_NEXT(e, in_list);
    return e;
}

bool rc_virtual_is_known(const rc_array *array) {
    if (pthread_mutex_trylock(&cache.lock) != 0)
        return false;
    bool known = find(array) != NULL;
    pthread_mutex_unlock(&cache.lock);
    return known;
}

static bool fail_changed(const rc_array *array, const rc_virtual *virtual, rc_error *error) {
    const rc_file *newest = array->backing;
    for (const rc_mapping *m = virtual->mappings; m < virtual->mappings + virtual->count; m++)
        if (m == virtual->mappings ||
            m->source.backing->version.changed_ns > newest->version.changed_ns)
            newest = m->source.backing;
    return rc_array_fail(array, error,
                         "a source has changed since it was indexed, of which the newest is %s; "
                         "open the loader again",
                         newest->path);
}

static kept_virtual *open_entry(const rc_array *array, rc_source_opener *open, rc_error *error) {
    kept_virtual *e = malloc(sizeof *e);
    if (!e) {
        (void)rc_fail_memory(error);
        return NULL;
    }
    *e = (kept_virtual){.key = key_of(array), .log = rc_access_log_current(), .users = 1};
    const rc_virtual *virtual = &e->virtual;
    if (rc_virtual_open(array, open, &e->virtual, error) &&
        (!rc_locator_of(array)->sources ||
         (virtual->fault ? rc_array_fail(array, error, "%s", virtual->fault)
                         : virtual->hash == rc_locator_of(array)->sources ||
                               fail_changed(array, virtual, error))))
        return e;
    let_go(e);
    return NULL;
}

bool rc_virtual_borrow(const rc_array *array, rc_source_opener *open, const rc_virtual **virtual,
                       rc_error *error) {
    pthread_mutex_lock(&cache.lock);
    kept_virtual *e = find(array);
    if (e)
        TAILQ_REMOVE(&cache.list, e, in_list);
    else if ((e = open_entry(array, open, error)))
        cache.count++;
    if (e) {
        TAILQ_INSERT_HEAD(&cache.list, e, in_list);
        e->users++;
        *virtual = &e->virtual;
        shrink_to(MOST_KEPT);
    }
    pthread_mutex_unlock(&cache.lock);
    return e != NULL;
}

void rc_virtual_return(const rc_virtual *virtual) {
    if (!virtual)
        return;
    pthread_mutex_lock(&cache.lock);
    let_go((kept_virtual *)virtual);
    pthread_mutex_unlock(&cache.lock);
}
