#include "bench/rig.h"
#include "bench/copy.h"
#include "kernels/convert.h"

#include <stdio.h>
#include <stdlib.h>

enum { MIB = 1 << 20 };
static const size_t scratch_half = (size_t)512 * MIB;

void die(const char *message) {
    fprintf(stderr, "bench_kernels: %s\n", message);
    exit(1);
}

void must(const rig *bench, bool ok) {
    if (!ok)
        die(bench->error.message);
}

void must_cuda(cudaError_t status) {
    if (status != cudaSuccess)
        die(cudaGetErrorString(status));
}

void *host_alloc(size_t bytes) {
    void *memory = calloc(bytes, 1);
    if (!memory)
        die("out of host memory");
    return memory;
}

void *gpu_alloc(size_t bytes) {
    void *memory;
    must_cuda(cudaMalloc(&memory, bytes));
    return memory;
}

void *gpu_copy_of(const void *host, size_t bytes) {
    void *memory = gpu_alloc(bytes);
    must_cuda(cudaMemcpy(memory, host, bytes, cudaMemcpyHostToDevice));
    must_cuda(cudaDeviceSynchronize());
    return memory;
}

void must_match(const void *on_gpu, const void *expected, size_t bytes, const char *what) {
    void *got = host_alloc(bytes);
    must_cuda(cudaDeviceSynchronize());
    must_cuda(cudaMemcpy(got, on_gpu, bytes, cudaMemcpyDeviceToHost));
    if (memcmp(got, expected, bytes) != 0) {
        fprintf(stderr, "bench_kernels: the %s kernel's result differs from the CPU's\n", what);
        exit(1);
    }
    free(got);
}

double random_unit(rig *bench) {
    bench->seed = bench->seed * 6364136223846793005u + 1442695040888963407u;
    return (double)(bench->seed >> 11) * 0x1p-53;
}

void *random_elements(rig *bench, rc_dtype dtype, size_t count) {
    enum { FRESH = 100003 }; /* then they repeat; it is prime, so no row lines up with another */
    size_t size = rc_dtype_size(dtype);
    uint8_t *elements = host_alloc(count * size);
    for (int64_t i = 0; i < FRESH && (size_t)i < count; i++) {
        double radius = sqrt(-2 * log(1 - random_unit(bench))), turn = random_unit(bench);
        if (dtype == RC_UINT8)
            elements[i] = (uint8_t)(256 * turn);
        else
            rc_store_double(elements, dtype, i, radius * cos(2 * M_PI * turn));
    }
    for (size_t i = FRESH; i < count; i += FRESH)
        memcpy(elements + i * size, elements, (count - i < FRESH ? count - i : FRESH) * size);
    return elements;
}

void rig_open(rig *bench) {
    *bench = (rig){.seed = 1};
    rc_error *error = &bench->error;
    must(bench, rc_backend_open_cuda(0, &bench->gpu, error) &&
                    rc_pool_open(0, &bench->pool, error) &&
                    rc_backend_open_cpu(bench->pool, &bench->cpu, error) &&
                    bench->cpu->ops->queue_open(bench->cpu, &bench->cpu_queue, error) &&
                    bench->gpu->ops->queue_open(bench->gpu, &bench->gpu_queue, error));
    must_cuda(cudaStreamCreate(&bench->stream));
    void *noise = random_elements(bench, RC_FLOAT32, scratch_half / sizeof(float));
    bench->scratch = gpu_alloc(2 * scratch_half);
    must_cuda(cudaMemcpy(bench->scratch, noise, scratch_half, cudaMemcpyHostToDevice));
    free(noise);
}

void rig_close(rig *bench) {
    must_cuda(cudaFree(bench->scratch));
    must_cuda(cudaStreamDestroy(bench->stream));
    bench->gpu->ops->queue_close(bench->gpu_queue);
    bench->cpu->ops->queue_close(bench->cpu_queue);
    bench->gpu->ops->close(bench->gpu);
    bench->cpu->ops->close(bench->cpu);
    rc_pool_close(bench->pool);
}

static void evict_l2(rig *bench) {
    char *from = bench->scratch + scratch_half - EVICT_BYTES;
    must_cuda(launch_copy(from + scratch_half, from, EVICT_BYTES, 1, bench->stream));
}

static int compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double median(double *values, size_t count) {
    qsort(values, count, sizeof *values, compare_doubles);
    return values[count / 2];
}

double launch_microseconds(rig *bench, launcher *launch, const void *work) {
    cudaEvent_t began, ended;
    must_cuda(cudaEventCreate(&began));
    must_cuda(cudaEventCreate(&ended));
    double times[REPEATS];
    for (int i = 0; i < REPEATS; i++) {
        evict_l2(bench); /* this also keeps the GPU busy while the host submits the work */
        must_cuda(cudaEventRecord(began, bench->stream));
        launch(bench, work);
        must_cuda(cudaEventRecord(ended, bench->stream));
        must_cuda(cudaEventSynchronize(ended));
        float milliseconds;
        must_cuda(cudaEventElapsedTime(&milliseconds, began, ended));
        times[i] = milliseconds * 1e3;
    }
    must_cuda(cudaEventDestroy(began));
    must_cuda(cudaEventDestroy(ended));
    return median(times, REPEATS);
}

typedef struct copying {
    size_t bytes;
    int per_thread; /* 0 for cudaMemcpyAsync */
} copying;

static void launch_one_copy(rig *bench, const void *work) {
    const copying *copy = work;
    char *from = bench->scratch, *to = from + scratch_half;
    must_cuda(copy->per_thread ? launch_copy(to, from, copy->bytes, copy->per_thread, bench->stream)
                               : cudaMemcpyAsync(to, from, copy->bytes, cudaMemcpyDeviceToDevice,
                                                 bench->stream));
}

double copy_microseconds(rig *bench, size_t bytes) {
    const int ways[] = {0, 1, 2, 4};
    size_t half = (bytes / 2 + 15) / 16 * 16;
    if (half > scratch_half - EVICT_BYTES)
        die("the scratch memory is too small for this copy");
    double best = INFINITY;
    for (size_t i = 0; i < COUNT(ways); i++)
        best = fmin(best, launch_microseconds(bench, launch_one_copy, &(copying){half, ways[i]}));
    return best;
}
