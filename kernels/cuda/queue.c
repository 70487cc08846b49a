/* A queue is a CUDA stream, and this is the work that can be put in it. */
#include "kernels/cuda/device.h"
#include "kernels/cuda/launch.h"

#include <stdlib.h>
#include <string.h>

enum { MARKS = 8, COPIES_IN_A_CALL = 64 };

typedef struct gpu_queue {
    const rc_gpu *gpu;
    cudaStream_t stream;
    cudaEvent_t drained;      /* waiting for it sleeps, where waiting for the stream would spin */
    cudaEvent_t marks[MARKS]; /* starts and stops of timed work, in turn */
    int mark_count;
    double seconds; /* between the marks before those */
} gpu_queue;

typedef struct gpu_gatherer {
    rc_backend *backend;
    rc_recipe recipe; /* its arrays, other than the outputs, lie in `tables` */
    void *tables;
    rc_cuda_column_ops ops;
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
    for (int i = 0; status == cudaSuccess && i < MARKS; i++)
        status = cudaEventCreate(&own->marks[i]);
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
        for (int i = 0; i < MARKS && own->marks[i]; i++)
            cudaEventDestroy(own->marks[i]);
        if (own->stream)
            cudaStreamDestroy(own->stream);
        rc_gpu_leave(own->gpu, true);
    }
    free(own);
}

void *rc_gpu_queue_stream(rc_queue *queue) {
    return ((const gpu_queue *)queue)->stream;
}

/* When the marks run out, the last stretch is drawn out. A fault shows in the next wait. */
static void mark(gpu_queue *own, bool start) {
    if (start && own->mark_count == MARKS)
        own->mark_count--;
    else
        cudaEventRecord(own->marks[own->mark_count++], own->stream);
}

void rc_gpu_time(rc_queue *queue, bool start) {
    gpu_queue *own = (gpu_queue *)queue;
    if (rc_gpu_enter(own->gpu, NULL)) {
        mark(own, start);
        rc_gpu_leave(own->gpu, true);
    }
}

bool rc_gpu_wait(rc_queue *queue, double *seconds, rc_error *error) {
    gpu_queue *own = (gpu_queue *)queue;
    if (!rc_gpu_enter(own->gpu, error))
        return false;
    cudaError_t status = cudaEventRecord(own->drained, own->stream);
    if (status == cudaSuccess)
        status = cudaEventSynchronize(own->drained);
    for (int i = 1; status == cudaSuccess && i < own->mark_count; i += 2) {
        float milliseconds = 0;
        status = cudaEventElapsedTime(&milliseconds, own->marks[i - 1], own->marks[i]);
        own->seconds += milliseconds * 1e-3;
    }
    own->mark_count = 0;
    if (seconds) {
        *seconds = own->seconds;
        own->seconds = 0;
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

/* Separate calls leave the bus idle for some microseconds between copies. */
static cudaError_t copy_together(cudaStream_t stream, const rc_copy *copies, size_t count) {
#if CUDART_VERSION >= 13000
    void *to[COPIES_IN_A_CALL];
    const void *from[COPIES_IN_A_CALL];
    size_t bytes[COPIES_IN_A_CALL], first = 0;
    for (size_t i = 0; i < count; i++) {
        to[i] = copies[i].to;
        from[i] = copies[i].from;
        bytes[i] = copies[i].bytes;
    }
    /* The flag asks for the copy engines, which take no time from a trainer. */
    struct cudaMemcpyAttributes how = {.srcAccessOrder = cudaMemcpySrcAccessOrderStream,
                                       .flags = cudaMemcpyFlagPreferOverlapWithCompute};
    return cudaMemcpyBatchAsync(to, from, bytes, count, &how, &first, 1, stream);
#else
    cudaError_t status = cudaSuccess;
    for (const rc_copy *each = copies; status == cudaSuccess && each < copies + count; each++)
        status = cudaMemcpyAsync(each->to, each->from, each->bytes, cudaMemcpyDefault, stream);
    return status;
#endif
}

bool rc_gpu_copy_list(rc_queue *queue, const rc_copy *copies, size_t count, rc_error *error) {
    const gpu_queue *own = (const gpu_queue *)queue;
    if (!rc_gpu_enter(own->gpu, error))
        return false;
    cudaError_t status = cudaSuccess;
    for (size_t done = 0; status == cudaSuccess && done < count; done += COPIES_IN_A_CALL)
        status = copy_together(own->stream, copies + done,
                               count - done < COPIES_IN_A_CALL ? count - done : COPIES_IN_A_CALL);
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
    const rc_program *programs = recipe.programs;
    rc_program *packed = (rc_program *)tables->host;
    recipe.programs = pack(tables, programs, recipe.program_count, sizeof *programs);
    recipe.parts = pack(tables, recipe.parts, recipe.part_count, sizeof *recipe.parts);
    recipe.steps = pack(tables, recipe.steps, recipe.step_count, sizeof *recipe.steps);
    for (int32_t i = 0; i < recipe.program_count; i++) {
        rc_program program = programs[i];
        program.ops = pack(tables, program.ops, program.op_count, sizeof *program.ops);
        program.scales =
            pack(tables, program.scales, rc_program_scale_count(&program), sizeof *program.scales);
        program.part_columns =
            pack(tables, program.part_columns, program.part_count, sizeof(int32_t));
        if (packed)
            packed[i] = program;
    }
    return recipe;
}

size_t rc_gpu_gatherer_bytes(const rc_recipe *recipe) {
    packing size = {0};
    pack_recipe(&size, *recipe);
    return size.bytes + 1;
}

static bool upload_tables(gpu_gatherer *own, const rc_recipe *recipe, rc_error *error) {
    size_t bytes = rc_gpu_gatherer_bytes(recipe);
    rc_queue *queue;
    if (!rc_gpu_alloc(own->backend, bytes, &own->tables, error) ||
        !rc_gpu_queue_open(own->backend, &queue, error))
        return false;
    packing tables = {calloc(1, bytes), own->tables, 0};
    own->recipe = pack_recipe(&tables, *recipe);
    bool ok = (tables.host || rc_fail_memory(error)) &&
              rc_gpu_copy(queue, own->tables, tables.host, bytes, error) &&
              rc_gpu_wait(queue, NULL, error);
    rc_gpu_queue_close(queue);
    free(tables.host);
    return ok;
}

static rc_cuda_column_ops ops_of(const rc_recipe *recipe) {
    bool turns = false, others = false;
    for (int32_t i = 0; i < recipe->output_count; i++)
        others |= recipe->outputs[i].has_spans;
    for (int32_t i = 0; i < recipe->program_count; i++) {
        const rc_program *program = &recipe->programs[i];
        turns |= program->turn_count > 0;
        others |= program->plane_lines > 0;
        for (int32_t op = 0; op < program->turn_count; op++)
            others |= rc_column_op_is_matrix(program, &program->ops[op]);
    }
    return others ? RC_CUDA_ANY_OPS : turns ? RC_CUDA_TURNS : RC_CUDA_NUMBERS;
}

bool rc_gpu_gatherer_open(rc_backend *backend, const rc_recipe *recipe, rc_gatherer **gatherer,
                          rc_error *error) {
    gpu_gatherer *own = malloc(sizeof *own);
    if (!own)
        return rc_fail_memory(error);
    *own = (gpu_gatherer){.backend = backend, .ops = ops_of(recipe)};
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
    mark(own, true);
    cudaError_t status = kernel == RC_KERNEL_BASELINE
                             ? rc_cuda_gather_baseline(recipe, plan, own->stream)
                             : rc_cuda_gather_optimized(recipe, plan, own->stream);
    if (status == cudaSuccess && recipe->program_count > 0)
        status = rc_cuda_gather_staged(recipe, plan, prepared->ops, own->stream);
    mark(own, false);
    return rc_gpu_leave(own->gpu, rc_cuda_ok(status, "launch the gather", error));
}
