/* What all feeds of one process share: a device, its cache, threads and the files. */
#pragma once

#include "daemon/cache/cache.h"
#include "daemon/containers/store.h"
#include "daemon/engine/meter.h"
#include "daemon/spec/doubts.h"
#include "proto/wire.h"

#include <pthread.h>

enum { RC_DEVICE_CPU = -1, RC_DEVICE_ANY = -2 };

typedef struct rc_engine_options {
    int gpu;                          /* an ordinal, or one of the above */
    uint64_t gpu_memory, host_memory; /* 0 for the default */
    int threads;                      /* 0 for one a core */
    rc_kernel kernel;
    const char *data_root; /* the folder outside which nothing is read; or NULL */
    rc_doubts accept;      /* as if every spec accepted them */
} rc_engine_options;

/* A place for memory, and its budget. */
typedef struct rc_tier {
    rc_backend *backend;
    rc_cache *cache;
    size_t spare; /* of which a buffer that could be smaller takes a share */
} rc_tier;

typedef struct rc_engine {
    rc_tier device; /* the same as `host` on the CPU back end */
    rc_tier host;
    rc_pool *pool;
    rc_store *store;
    rc_kernel kernel;
    rc_doubts accept;
    pthread_mutex_t *allocating;
    /* Each feed works with a copy of the engine, and only that has these. */
    rc_meter *meter;
    const atomic_bool *cancelled;
} rc_engine;

/* On failure nothing is left to close. */
bool rc_engine_open(const rc_engine_options *options, rc_engine *engine, rc_error *error);
void rc_engine_close(rc_engine *engine);

struct rc_spec;

/* The request's spec, as this engine serves it. On failure nothing is left to free. */
bool rc_engine_parse_spec(const rc_engine *engine, const rc_wire_open *request,
                          struct rc_spec *spec, rc_error *error);

/* One feed at a time allocates its buffers. Beginning sets its tiers' `spare`, which nears zero as
 * reservations near a quarter of the budget. The rest stays for what late clients need. */
void rc_engine_begin_allocating(rc_engine *engine);
void rc_engine_end_allocating(rc_engine *engine);

static inline bool rc_engine_goes_on(const rc_engine *engine, rc_error *error) {
    return !*engine->cancelled || rc_fail(error, RC_INTERRUPTED, "interrupted");
}
