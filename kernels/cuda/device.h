/* One GPU, as the files of the CUDA back end share it. */
#pragma once

#include "kernels/backend.h"
#include "kernels/cuda/driver.h"

typedef struct rc_gpu {
    rc_backend base;
    rc_driver driver;
    CUdevice device;
    CUcontext context; /* the primary one, which frameworks use too */
    int multiprocessors;
    struct rc_op_device *op_device; /* what the fused ops keep for this GPU */
} rc_gpu;

/* Every CUDA call lies between these two. They push and pop the context, because going back with
 * cudaSetDevice() would create a context on GPU 0 for a thread that had none. */
static inline bool rc_gpu_enter(const rc_gpu *gpu, rc_error *error) {
    return rc_driver_ok(&gpu->driver, gpu->driver.context_push(gpu->context), "use the GPU", error);
}

/* Returns `result`, so that a function can end with it. */
static inline bool rc_gpu_leave(const rc_gpu *gpu, bool result) {
    CUcontext ours;
    gpu->driver.context_pop(&ours);
    return result;
}

/* The entries of rc_backend_ops, from memory.c ... */
bool rc_gpu_alloc(rc_backend *backend, size_t bytes, void **memory, rc_error *error);
void rc_gpu_free(rc_backend *backend, void *memory);
bool rc_gpu_alloc_shared(rc_backend *backend, size_t bytes, rc_shared_memory *memory,
                         rc_error *error);
void rc_gpu_free_shared(rc_backend *backend, rc_shared_memory *memory);
bool rc_gpu_pin(rc_backend *backend, void *host, size_t bytes, rc_error *error);
void rc_gpu_unpin(rc_backend *backend, void *host);
size_t rc_gpu_granularity(const rc_gpu *gpu);

/* ... from ops/run.c ... */
bool rc_gpu_ops_open(rc_gpu *gpu, const struct cudaDeviceProp *properties, rc_error *error);
void rc_gpu_ops_close(rc_gpu *gpu);
bool rc_gpu_run_op(rc_backend *backend, void *stream, const rc_op_job *job, rc_error *error);

/* ... and from queue.c. */
bool rc_gpu_queue_open(rc_backend *backend, rc_queue **queue, rc_error *error);
void rc_gpu_queue_close(rc_queue *queue);
void *rc_gpu_queue_stream(rc_queue *queue);
bool rc_gpu_wait(rc_queue *queue, double *seconds, rc_error *error);
void rc_gpu_time(rc_queue *queue, bool start);
bool rc_gpu_copy(rc_queue *queue, void *to, const void *from, size_t bytes, rc_error *error);
bool rc_gpu_copy_list(rc_queue *queue, const rc_copy *copies, size_t count, rc_error *error);
bool rc_gpu_zero(rc_queue *queue, void *memory, size_t bytes, rc_error *error);
bool rc_gpu_gatherer_open(rc_backend *backend, const rc_recipe *recipe, rc_gatherer **gatherer,
                          rc_error *error);
void rc_gpu_gatherer_close(rc_gatherer *gatherer);
size_t rc_gpu_gatherer_bytes(const rc_recipe *recipe);
bool rc_gpu_gather(rc_queue *queue, const rc_gatherer *gatherer, rc_plan plan, rc_kernel kernel,
                   rc_error *error);
