/* A queue is a CUDA stream, and this is the work that can be put in it. */
#include "kernels/cuda/device.h"
#include "kernels/cuda/launch.h"

#include <stdlib.h>
#include <string.h>

typedef struct gpu_queue {
    const rc_gpu *gpu;
    cudaStream_t stream;
    cudaEvent_t drained; /* waiting for it sleeps, where waiting for the stream would spin */
    cudaEvent_t gather_began, gather_ended;
    bool has_gathered;
} gpu_queue;

typedef struct gpu_gatherer {
    rc_backend *backend;
    rc_recipe recipe; /* its arrays, other than the outputs, lie in `tables` */
    void *tables;
    bool has_turns;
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

/* The recipe's arrays in one piece. Without `host` it only measures them. */
typedef struct packing {
    char *host, *device;
    size_t bytes;
} packing;

/* Returns where the array will be on the device. */
static void *pack(packing *tables, const void *items, int32_t count, size_t item_size) {
    size_t at = tables->bytes, bytes = items ? (size_t)count * item_size : 0;
    tables->bytes += (bytes + 15) / 16 * 16;
    if (!tables->host || !items)
        return NULL;
    memcpy(tables->host + at, items, bytes);
    return tables->device + at;
}

static rc_recipe pack_recipe(packing *tables, rc_recipe recipe) {
    const rc_form *forms = recipe.forms;
    rc_form *packed = (rc_form *)tables->host;
    recipe.forms = pack(tables, forms, recipe.form_count, sizeof *forms);
    recipe.parts = pack(tables, recipe.parts, recipe.part_count, sizeof *recipe.parts);
    recipe.steps = pack(tables, recipe.steps, recipe.step_count, sizeof *recipe.steps);
    for (int32_t i = 0; i < recipe.form_count; i++) {
        rc_form form = forms[i];
        form.cells = pack(tables, form.cells, form.cell_count, sizeof *form.cells);
        form.scales = pack(tables, form.scales, form.columns, sizeof *form.scales);
        form.part_columns = pack(tables, form.part_columns, form.part_count, sizeof(int32_t));
        if (packed)
            packed[i] = form;
    }
    return recipe;
}

static bool upload_tables(gpu_gatherer *own, const rc_recipe *recipe, rc_error *error) {
    packing size = {0};
    pack_recipe(&size, *recipe);
    rc_queue *queue;
    if (!rc_gpu_alloc(own->backend, size.bytes, &own->tables, error) ||
        !rc_gpu_queue_open(own->backend, &queue, error))
        return false;
    packing tables = {calloc(1, size.bytes + 1), own->tables, 0};
    own->recipe = pack_recipe(&tables, *recipe);
    bool ok = (tables.host || rc_fail_memory(error)) &&
              rc_gpu_copy(queue, own->tables, tables.host, size.bytes, error) &&
              rc_gpu_wait(queue, NULL, error);
    rc_gpu_queue_close(queue);
    free(tables.host);
    return ok;
}

bool rc_gpu_gatherer_open(rc_backend *backend, const rc_recipe *recipe, rc_gatherer **gatherer,
                          rc_error *error) {
    gpu_gatherer *own = malloc(sizeof *own);
    if (!own)
        return rc_fail_memory(error);
    *own = (gpu_gatherer){.backend = backend};
    for (int32_t i = 0; i < recipe->form_count; i++)
        own->has_turns |= recipe->forms[i].turn_count > 0;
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
    const gpu_gatherer *prepared = (const gpu_gatherer *)gatherer;
    const rc_recipe *recipe = &prepared->recipe;
    if (!rc_gpu_enter(own->gpu, error))
        return false;
    cudaError_t status = cudaEventRecord(own->gather_began, own->stream);
    if (status == cudaSuccess)
        status = kernel == RC_KERNEL_BASELINE ? rc_cuda_gather_baseline(recipe, plan, own->stream)
                                              : rc_cuda_gather_optimized(recipe, plan, own->stream);
    if (status == cudaSuccess && recipe->form_count > 0)
        status = rc_cuda_gather_staged(recipe, plan, prepared->has_turns, own->stream);
    if (status == cudaSuccess)
        status = cudaEventRecord(own->gather_ended, own->stream);
    own->has_gathered = status == cudaSuccess;
    return rc_gpu_leave(own->gpu, rc_cuda_ok(status, "launch the gather", error));
}
