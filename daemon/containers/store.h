/* What the readers of every container share. Any thread may call these functions. */
#pragma once

#include "kernels/pool.h"

typedef struct rc_store {
    struct rc_chunk_cache *chunks;
    rc_pool *pool; /* or NULL */
} rc_store;

/* Call it first in the process, before it has threads. */
void rc_store_prepare(void);

bool rc_store_open(rc_store **store, rc_error *error);
void rc_store_close(rc_store *store);

/* Lets one read spread its chunks over these threads. */
void rc_store_use_pool(rc_store *store, rc_pool *pool);

/* As rc_pool_run, on the caller's thread alone if the store has no pool. */
void rc_store_run(const rc_store *store, int64_t count, int64_t grain, rc_pool_body *body,
                  void *context);

/* Lets go of the files and chunks that are kept between calls. */
void rc_store_forget(rc_store *store);
