/* The chunk cache keeps what was costly to make from a file, under a byte budget: inflated chunks
 * and tables of chunk addresses. The least recently used go first. Any thread may call any
 * function. */
#pragma once

#include "daemon/base/identity.h"

#include <stdbool.h>

typedef struct rc_chunk_cache rc_chunk_cache;

typedef struct rc_chunk_cache_key {
    rc_identity array;
    int64_t part;
} rc_chunk_cache_key;

typedef enum rc_chunk_cache_answer {
    RC_CHUNK_CACHE_READY, /* read it, then call rc_chunk_cache_return */
    RC_CHUNK_CACHE_EMPTY, /* fill it, call rc_chunk_cache_filled, and then rc_chunk_cache_return */
    RC_CHUNK_CACHE_BUSY,  /* another thread is filling it, and `wait` was false */
    RC_CHUNK_CACHE_NO_MEMORY
} rc_chunk_cache_answer;

rc_chunk_cache *rc_chunk_cache_open(size_t budget); /* NULL without memory */
void rc_chunk_cache_close(rc_chunk_cache *cache);
void rc_chunk_cache_clear(rc_chunk_cache *cache); /* of all that is not on loan */

rc_chunk_cache_answer rc_chunk_cache_borrow(rc_chunk_cache *cache, rc_chunk_cache_key key,
                                            size_t size, bool wait, void **bytes);
void rc_chunk_cache_filled(rc_chunk_cache *cache, void *bytes);
void rc_chunk_cache_return(rc_chunk_cache *cache, void *bytes); /* forgets what was never filled */
