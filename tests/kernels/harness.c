#include "tests/kernels/harness.h"
#include "tests/kernels/reference.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#ifdef RC_HAVE_CUDA
#include <cuda_runtime_api.h>
#endif

enum { GUARD_BYTES = 512 };

void *host_alloc(size_t bytes) {
    void *memory = calloc(bytes ? bytes : 1, 1);
    require(memory, "out of memory");
    return memory;
}

static device *open_queue(device *on) {
    require(on->backend->ops->queue_open(on->backend, &on->queue, &on->error), "%s",
            on->error.message);
    return on;
}

device *open_cpu(void) {
    device *on = host_alloc(sizeof *on);
    require(rc_pool_open(3, &on->pool, &on->error) &&
                rc_backend_open_cpu(on->pool, &on->backend, &on->error),
            "%s", on->error.message);
    return open_queue(on);
}

device *open_gpu(void) {
    rc_backend *backend = NULL;
    rc_error error;
    if (!rc_backend_open_cuda(0, &backend, &error)) {
        const char *required = getenv("RC_REQUIRE_GPU");
        require(!required || strcmp(required, "1") != 0, "RC_REQUIRE_GPU is set, but %s",
                error.message);
        /* Criterion names skipped tests only when verbose, and counts a warning as a failure. */
        fprintf(stderr, "[SKIP] %s/%s: %s\n", criterion_current_test->category,
                criterion_current_test->name, error.message);
        cr_skip_test("%s", error.message);
    }
    device *on = host_alloc(sizeof *on);
    on->backend = backend;
    return open_queue(on);
}

void close_device(device *on) {
    free_all(on);
    on->backend->ops->queue_close(on->queue);
    on->backend->ops->close(on->backend);
    rc_pool_close(on->pool);
    free(on->allocations);
    free(on);
}

void *device_alloc(device *on, size_t bytes) {
    void *memory;
    require(on->backend->ops->alloc(on->backend, bytes, &memory, &on->error), "%s",
            on->error.message);
    void **grown = realloc(on->allocations, (on->allocation_count + 1) * sizeof *grown);
    require(grown, "out of memory");
    on->allocations = grown;
    return grown[on->allocation_count++] = memory;
}

void free_all(device *on) {
    while (on->allocation_count > 0)
        on->backend->ops->free(on->backend, on->allocations[--on->allocation_count]);
}

void transfer(device *on, void *to, const void *from, size_t bytes) {
    const rc_backend_ops *ops = on->backend->ops;
    require(ops->copy(on->queue, to, from, bytes, &on->error) &&
                ops->wait(on->queue, NULL, &on->error),
            "%s", on->error.message);
}

bool resample_and_wait(device *on, const rc_resample *job, rc_kernel kernel) {
    if (!on->backend->ops->resample(on->backend, NULL, job, kernel, &on->error))
        return false;
#ifdef RC_HAVE_CUDA
    if (on->backend->is_gpu) {
        cudaError_t status = cudaStreamSynchronize(NULL);
        require(status == cudaSuccess, "%s", cudaGetErrorString(status));
    }
#endif
    return true;
}

void gather_and_wait(device *on, const rc_recipe *recipe, rc_plan plan, rc_kernel kernel) {
    const rc_backend_ops *ops = on->backend->ops;
    rc_gatherer *gatherer;
    double seconds = NAN;
    require(ops->gatherer_open(on->backend, recipe, &gatherer, &on->error) &&
                ops->gather(on->queue, gatherer, plan, kernel, &on->error) &&
                ops->wait(on->queue, &seconds, &on->error),
            "%s", on->error.message);
    require(seconds >= 0, "wait did not report the gather's time");
    ops->gatherer_close(gatherer);
}

void *upload(device *on, const void *host, size_t bytes, size_t shift) {
    char *memory = (char *)device_alloc(on, shift + bytes) + shift;
    transfer(on, memory, host, bytes);
    return memory;
}

void *output_alloc(device *on, size_t bytes, size_t shift) {
    size_t total = GUARD_BYTES + bytes + GUARD_BYTES;
    void *poison = memset(host_alloc(total), POISON, total);
    char *memory = upload(on, poison, total, shift);
    free(poison);
    return memory + GUARD_BYTES;
}

void *output_fetch(device *on, const void *output, size_t bytes, const char *name) {
    size_t total = GUARD_BYTES + bytes + GUARD_BYTES;
    char *host = host_alloc(total);
    transfer(on, host, (const char *)output - GUARD_BYTES, total);
    for (size_t i = 0; i < GUARD_BYTES; i++)
        require(host[i] == POISON && host[total - 1 - i] == POISON, "%s: wrote outside its output",
                name);
    return memmove(host, host + GUARD_BYTES, bytes);
}

/* A linear congruential generator, with its weak low bits covered by the high ones. */
uint64_t random_bits(uint64_t *seed) {
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return *seed ^ *seed >> 32;
}

double random_between(uint64_t *seed, double low, double high) {
    return low + (high - low) * (double)(random_bits(seed) >> 11) * 0x1p-53;
}

void *random_elements(uint64_t *seed, rc_dtype dtype, size_t count, bool specials) {
    size_t size = rc_dtype_size(dtype);
    char *elements = host_alloc(count * size);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = random_bits(seed);
        if (dtype == RC_BOOL) {
            bits &= 1;
        } else if (rc_dtype_is_float(dtype) && specials && bits % 4 == 0) {
            uint64_t infinity = encode(dtype, INFINITY), sign = encode(dtype, -0.0);
            uint64_t choices[] = {0, 1, infinity - 1, infinity, infinity, infinity + 5};
            bits = choices[(bits >> 8) % COUNT(choices)] | (bits & 4 ? sign : 0);
        } else if (rc_dtype_is_float(dtype)) {
            bits = encode(dtype, random_between(seed, -4, 4));
        }
        memcpy(elements + i * size, &bits, size);
    }
    return elements;
}
