/* A queue is a CUDA stream, and this is the work that can be put in it. */
#include "kernels/cuda/device.h"
#include "kernels/cuda/launch.h"

#include <stdlib.h>

typedef struct gpu_queue {
    const rc_gpu *gpu;
    cudaStream_t stream;
    cudaEvent_t drained; /* waiting for it sleeps, where waiting for the stream would spin */
    cudaEvent_t gather_began, gather_ended;
    bool has_gathered;
} gpu_queue;

typedef struct gpu_gatherer {
    rc_backend *backend;
    rc_recipe recipe; /* its parts and steps lie in `tables` */
    void *tables;
} gpu_gatherer;

bool rc_gpu_queue_open(rc_backend *backend, rc_queue **queue, rc_error *error) {
    const rc_gpu *gpu = (const rc_gpu *)backend;
    if (!rc_gpu_enter(gpu, error))
        return false;
    gpu_queue *own = calloc(1, sizeof *own);
    if (!own)
        return rc_gpu_leave(gpu, rc_fail_memory(error));
    own->gpu = gpu;
    cudaError_t status = cudaStreamCreateWithFlags(&own->stream, cudaStreamNonBlocking);
    if (status == cudaSuccess)
        status =
            cudaEventCreateWithFlags(&own->drained, cudaEventBlockingSync | cudaEventDisableTiming);
    if (status == cudaSuccess)
        status = cudaEventCreate(&own->gather_began);
    if (status == cudaSuccess)
        status = cudaEventCreate(&own->gather_ended);
    bool ok = rc_cuda_ok(status, "open a CUDA stream", error);
    if (ok)
        *queue = (rc_queue *)own;
    else
        rc_gpu_queue_close((rc_queue *)own);
    return rc_gpu_leave(gpu, ok);
}

void rc_gpu_queue_close(rc_queue *queue) {
    gpu_queue *own = (gpu_queue *)queue;
    if (own && rc_gpu_enter(own->gpu, NULL)) {
        if (own->drained) {
            rc_gpu_wait(queue, NULL, NULL);
            cudaEventDestroy(own->drained);
        }
        if (own->gather_began)
            cudaEventDestroy(own->gather_began);
        if (own->gather_ended)
            cudaEventDestroy(own->gather_ended);
        if (own->stream)
            cudaStreamDestroy(own->stream);
        rc_gpu_leave(own->gpu, true);
    }
    free(own);
}

void *rc_gpu_queue_stream(rc_queue *queue) {
    return ((const gpu_queue *)queue)->stream;
}

bool rc_gpu_wait(rc_queue *queue, double *gather_seconds, rc_error *error) {
    const gpu_queue *own = (const gpu_queue *)queue;
    if (!rc_gpu_enter(own->gpu, error))
        return false;
    cudaError_t status = cudaEventRecord(own->drained, own->stream);
    if (status == cudaSuccess)
        status = cudaEventSynchronize(own->drained);
    if (status == cudaSuccess && gather_seconds) {
        float milliseconds = 0;
        if (own->has_gathered)
            status = cudaEventElapsedTime(&milliseconds, own->gather_began, own->gather_ended);
        *gather_seconds = milliseconds * 1e-3;
    }
    return rc_gpu_leave(own->gpu, rc_cuda_ok(status, "finish the GPU's work", error));
}

bool rc_gpu_copy(rc_queue *queue, void *to, const void *from, size_t bytes, rc_error *error) {
    const gpu_queue *own = (const gpu_queue *)queue;
    if (bytes == 0)
        return true;
    if (!rc_gpu_enter(own->gpu, error))
        return false;
    cudaError_t status = cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, own->stream);
    return rc_gpu_leave(own->gpu, rc_cuda_ok(status, "copy between host and GPU", error));
}

bool rc_gpu_zero(rc_queue *queue, void *memory, size_t bytes, rc_error *error) {
    const gpu_queue *own = (const gpu_queue *)queue;
    if (!rc_gpu_enter(own->gpu, error))
        return false;
    cudaError_t status = cudaMemsetAsync(memory, 0, bytes, own->stream);
    return rc_gpu_leave(own->gpu, rc_cuda_ok(status, "clear GPU memory", error));
}

static bool upload_tables(gpu_gatherer *own, const rc_recipe *recipe, rc_error *error) {
    size_t part_bytes = (size_t)recipe->part_count * sizeof *recipe->parts;
    size_t step_bytes = (size_t)recipe->step_count * sizeof *recipe->steps;
    rc_queue *queue;
    if (!rc_gpu_alloc(own->backend, part_bytes + step_bytes, &own->tables, error) ||
        !rc_gpu_queue_open(own->backend, &queue, error))
        return false;
    void *steps = (char *)own->tables + part_bytes;
    own->recipe.parts = own->tables;
    own->recipe.steps = steps;
    bool ok = rc_gpu_copy(queue, own->tables, recipe->parts, part_bytes, error) &&
              rc_gpu_copy(queue, steps, recipe->steps, step_bytes, error) &&
              rc_gpu_wait(queue, NULL, error);
    rc_gpu_queue_close(queue);
    return ok;
}

bool rc_gpu_gatherer_open(rc_backend *backend, const rc_recipe *recipe, rc_gatherer **gatherer,
                          rc_error *error) {
    gpu_gatherer *own = malloc(sizeof *own);
    if (!own)
        return rc_fail_memory(error);
    *own = (gpu_gatherer){.backend = backend, .recipe = *recipe};
    if (!upload_tables(own, recipe, error)) {
        rc_gpu_gatherer_close((rc_gatherer *)own);
        return false;
    }
    *gatherer = (rc_gatherer *)own;
    return true;
}

void rc_gpu_gatherer_close(rc_gatherer *gatherer) {
    gpu_gatherer *own = (gpu_gatherer *)gatherer;
    if (own)
        rc_gpu_free(own->backend, own->tables);
    free(own);
}

bool rc_gpu_gather(rc_queue *queue, const rc_gatherer *gatherer, rc_plan plan, rc_kernel kernel,
                   rc_error *error) {
    gpu_queue *own = (gpu_queue *)queue;
    const rc_recipe *recipe = &((const gpu_gatherer *)gatherer)->recipe;
    if (!rc_gpu_enter(own->gpu, error))
        return false;
    cudaError_t status = cudaEventRecord(own->gather_began, own->stream);
    if (status == cudaSuccess)
        status = kernel == RC_KERNEL_BASELINE ? rc_cuda_gather_baseline(recipe, plan, own->stream)
                                              : rc_cuda_gather_optimized(recipe, plan, own->stream);
    if (status == cudaSuccess)
        status = cudaEventRecord(own->gather_ended, own->stream);
    own->has_gathered = status == cudaSuccess;
    return rc_gpu_leave(own->gpu, rc_cuda_ok(status, "launch the gather", error));
}
