#include "daemon/engine/engine.h"

#include "daemon/base/log.h"
#include "daemon/files/root.h"
#include "daemon/spec/parser/parse.h"
#include "kernels/host.h"

#include <stdlib.h>

enum { GENEROUS_SHARE = 4, LEAST_SPARE_SHARE = 64 };

static const size_t default_budget = (size_t)8 << 30;

/* The budget is a ceiling: only what the data needs is ever taken. */
static bool open_cache(rc_tier *tier, uint64_t asked, const char *flag, rc_error *error) {
    size_t allowed = tier->backend->is_gpu ? SIZE_MAX : rc_host_memory_limit("");
    size_t quarter = (allowed < tier->backend->memory ? allowed : tier->backend->memory) / 4;
    size_t limit = asked ? asked : quarter < default_budget ? quarter : default_budget;
    return rc_cache_open(tier->backend, limit, flag, &tier->cache, error);
}

static bool open_device(const rc_engine_options *options, rc_engine *engine, rc_error *error) {
    rc_backend *gpu = NULL;
    bool any = options->gpu == RC_DEVICE_ANY;
    if (options->gpu != RC_DEVICE_CPU &&
        !rc_backend_open_cuda(any ? 0 : options->gpu, &gpu, error)) {
        if (!any)
            return false;
        rc_log("using the CPU, since there is no GPU to use: %s", error->message);
    }
    engine->device = gpu ? (rc_tier){.backend = gpu} : engine->host;
    return !gpu || open_cache(&engine->device, options->gpu_memory, "--gpu-memory", error);
}

bool rc_engine_open(const rc_engine_options *options, rc_engine *engine, rc_error *error) {
    *engine = (rc_engine){.kernel = options->kernel,
                          .accept = options->accept,
                          .allocating = malloc(sizeof(pthread_mutex_t))};
    if (!engine->allocating)
        return rc_fail_memory(error);
    pthread_mutex_init(engine->allocating, NULL);
    bool ok = (!options->data_root || rc_root_confine(options->data_root, error)) &&
              rc_pool_open(options->threads, &engine->pool, error) &&
              rc_backend_open_cpu(engine->pool, &engine->host.backend, error) &&
              open_cache(&engine->host, options->host_memory, "--host-memory", error) &&
              open_device(options, engine, error) && rc_store_open(&engine->store, error);
    if (ok)
        rc_store_use_pool(engine->store, engine->pool);
    else
        rc_engine_close(engine);
    return ok;
}

static void close_tier(rc_tier *tier) {
    rc_cache_close(tier->cache);
    if (tier->backend)
        tier->backend->ops->close(tier->backend);
}

void rc_engine_close(rc_engine *engine) {
    rc_store_close(engine->store);
    close_tier(&engine->host); /* first, since the GPU has pinned some of it */
    if (engine->device.backend != engine->host.backend)
        close_tier(&engine->device);
    if (engine->pool)
        rc_pool_close(engine->pool);
    if (engine->allocating)
        pthread_mutex_destroy(engine->allocating);
    free(engine->allocating);
    *engine = (rc_engine){0};
}

static size_t spare_in(const rc_cache *cache) {
    rc_cache_use use = rc_cache_look(cache);
    size_t least = use.limit / LEAST_SPARE_SHARE;
    size_t taken = GENEROUS_SHARE * use.reserved;
    return taken + least < use.limit ? use.limit - taken : least;
}

bool rc_engine_parse_spec(const rc_engine *engine, const rc_wire_open *request, rc_spec *spec,
                          rc_error *error) {
    if (!rc_spec_parse(request->spec.data, request->spec.size, request->spec_name,
                       request->base_dir, spec, error))
        return false;
    /* Over tcp the paths are those of the daemon's machine, and so is the home folder. */
    if (request->release && request->token)
        spec->home = *request->home ? request->home : NULL;
    spec->augment = (rc_augment)request->augment;
    spec->stats_text = request->stats.size > 0 ? request->stats.data : NULL;
    spec->stats_size = request->stats.size;
    spec->listing = request->listing;
    rc_spec_accept(spec, engine->accept);
    return true;
}

void rc_engine_begin_allocating(rc_engine *engine) {
    pthread_mutex_lock(engine->allocating);
    engine->device.spare = spare_in(engine->device.cache);
    engine->host.spare = spare_in(engine->host.cache);
}

void rc_engine_end_allocating(rc_engine *engine) {
    pthread_mutex_unlock(engine->allocating);
}
