#include "daemon/containers/store.h"

#include "daemon/containers/chunks/cache.h"
#include "daemon/containers/container.h"
#include "daemon/files/watch.h"

#include <signal.h>
#include <stdlib.h>

enum { CHUNK_CACHE_BYTES = 256 << 20 };

/* A write beyond `ulimit -f` should fail as on a full disk, not end the process. */
void rc_store_prepare(void) {
    signal(SIGXFSZ, SIG_IGN);
    for (const rc_container *const *each = rc_containers; *each; each++)
        if ((*each)->prepare)
            (*each)->prepare();
}

bool rc_store_open(rc_store **store, rc_error *error) {
    rc_watch_start();
    for (const rc_container *const *each = rc_containers; *each; each++)
        if ((*each)->start && !(*each)->start(error))
            return false;
    rc_store *made = calloc(1, sizeof *made);
    if (!made || !(made->chunks = rc_chunk_cache_open(CHUNK_CACHE_BYTES))) {
        free(made);
        return rc_fail_memory(error);
    }
    *store = made;
    return true;
}

void rc_store_use_pool(rc_store *store, rc_pool *pool) {
    store->pool = pool;
}

void rc_store_run(const rc_store *store, int64_t count, int64_t grain, rc_pool_body *body,
                  void *context) {
    if (store->pool)
        rc_pool_run(store->pool, count, grain, body, context);
    else
        body(context, 0, count);
}

void rc_store_forget(rc_store *store) {
    for (const rc_container *const *each = rc_containers; *each; each++)
        if ((*each)->forget)
            (*each)->forget();
    rc_chunk_cache_clear(store->chunks);
}

void rc_store_close(rc_store *store) {
    if (!store)
        return;
    rc_store_forget(store);
    rc_chunk_cache_close(store->chunks);
    free(store);
}
