/* The dense call beside its baseline and a copy of the fewest bytes that it must move. */
#include "bench/benches.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct shape {
    int64_t batch, sources, targets, width;
    rc_dtype dtype;
} shape;

typedef struct timings {
    size_t bytes;
    double baseline, optimized, copy; /* microseconds */
} timings;

typedef struct resampling {
    rc_resample first_set;
    size_t data_bytes, stamp_bytes, target_bytes, out_bytes;
    rc_kernel kernel;
} resampling;

/* Stamps are 0.5 to 1.5 apart, and targets go evenly from the first to the last. Returns how many
 * source rows lie on either side of a target. */
static size_t make_times(rig *bench, shape size, float *stamps, float *targets) {
    double time = 0;
    for (int64_t i = 0; i < size.sources; i++)
        stamps[i] = (float)(time += random_unit(bench) + 0.5);
    size_t rows_needed = 0;
    for (int64_t j = 0, after = 1, counted = -1; j < size.targets; j++) {
        float along = (float)j / (float)(size.targets - 1);
        targets[j] = stamps[0] + (stamps[size.sources - 1] - stamps[0]) * along;
        while (after < size.sources - 1 && stamps[after] <= targets[j])
            after++;
        rows_needed += after - counted < 2 ? after - counted : 2;
        counted = after;
    }
    return rows_needed;
}

static void launch_resample(rig *bench, const void *context, int set) {
    const resampling *work = context;
    rc_resample job = work->first_set;
    job.data = (const char *)job.data + set * set_stride(work->data_bytes);
    job.stamps = (const char *)job.stamps + set * set_stride(work->stamp_bytes);
    job.targets = (const char *)job.targets + set * set_stride(work->target_bytes);
    job.out = (char *)job.out + set * set_stride(work->out_bytes);
    must(bench,
         bench->gpu->ops->resample(bench->gpu, bench->stream, &job, work->kernel, &bench->error));
}

static double check_and_time(rig *bench, resampling work, rc_kernel kernel, const void *expected,
                             int sets) {
    work.kernel = kernel;
    must_cuda(cudaMemsetAsync(work.first_set.out, 0xff, work.out_bytes, bench->stream));
    launch_resample(bench, &work, 0);
    must_match(work.first_set.out, expected, work.out_bytes, rc_kernel_name(kernel));
    return microseconds_per_launch(bench, launch_resample, &work, sets);
}

static timings measure(rig *bench, shape size) {
    size_t rows = size.batch * size.sources, targets = size.batch * size.targets;
    size_t row_bytes = size.width * rc_dtype_size(size.dtype);
    resampling work = {.data_bytes = rows * row_bytes,
                       .stamp_bytes = rows * sizeof(float),
                       .target_bytes = targets * sizeof(float),
                       .out_bytes = targets * row_bytes};
    void *data = random_elements(bench, size.dtype, rows * size.width);
    float *stamps = host_alloc(work.stamp_bytes), *times = host_alloc(work.target_bytes);
    void *expected = host_alloc(work.out_bytes);
    timings result = {.bytes = work.stamp_bytes + work.target_bytes + work.out_bytes};
    for (int64_t i = 0; i < size.batch; i++)
        result.bytes +=
            make_times(bench, size, stamps + i * size.sources, times + i * size.targets) *
            row_bytes;

    rc_resample *job = &work.first_set;
    *job = (rc_resample){data,         stamps,       times,      expected,   size.batch,
                         size.sources, size.targets, size.width, size.dtype, RC_FLOAT32};
    must(bench, bench->cpu->ops->resample(bench->cpu, NULL, job, RC_KERNEL_AUTO, &bench->error));

    int sets = sets_for(result.bytes);
    job->data = gpu_sets(data, work.data_bytes, sets);
    job->stamps = gpu_sets(stamps, work.stamp_bytes, sets);
    job->targets = gpu_sets(times, work.target_bytes, sets);
    job->out = gpu_alloc(set_stride(work.out_bytes) * sets);
    result.baseline = check_and_time(bench, work, RC_KERNEL_BASELINE, expected, sets);
    result.optimized = check_and_time(bench, work, RC_KERNEL_OPTIMIZED, expected, sets);
    result.copy = copy_microseconds(bench, result.bytes, sets);

    must_cuda(cudaFree((void *)job->data));
    must_cuda(cudaFree((void *)job->stamps));
    must_cuda(cudaFree((void *)job->targets));
    must_cuda(cudaFree(job->out));
    free(data);
    free(stamps);
    free(times);
    free(expected);
    return result;
}

static void report(rig *bench, const shape *sizes, size_t count, bool numbered) {
    puts("| shape | MB | baseline µs | optimised µs | copy µs | GB/s | share of copy | speed-up |\n"
         "|---|---|---|---|---|---|---|---|");
    double log_speedups = 0, least_speedup = INFINITY, least_share = INFINITY;
    for (size_t i = 0; i < count; i++) {
        shape size = sizes[i];
        timings time = measure(bench, size);
        double speedup = time.baseline / time.optimized, share = 100 * time.copy / time.optimized;
        printf(numbered ? "| K%zu " : "| ", i + 1);
        printf("%ld×%ld→%ld×%ld %s | %.1f | %.1f | %.2f | %.2f | %.0f | %.0f%% | %.1f× |\n",
               (long)size.batch, (long)size.sources, (long)size.targets, (long)size.width,
               rc_dtype_name(size.dtype), (double)time.bytes / 1e6, time.baseline, time.optimized,
               time.copy, (double)time.bytes / time.optimized / 1e3, share, speedup);
        log_speedups += log(speedup);
        least_speedup = fmin(least_speedup, speedup);
        least_share = fmin(least_share, share);
    }
    printf(
        "\nSpeed-up: geometric mean %.1f×, least %.2f×. Least share of the copy's rate: %.0f%%.\n",
        exp(log_speedups / (double)count), least_speedup, least_share);
}

void bench_shapes(rig *bench) {
    static const shape shapes[] = {
        {256, 100, 50, 32, RC_FLOAT32},   {32, 500, 250, 256, RC_BFLOAT16},
        {2048, 500, 250, 32, RC_FLOAT32}, {512, 2000, 1000, 64, RC_FLOAT32},
        {4096, 500, 250, 14, RC_FLOAT32}, {1024, 100, 400, 128, RC_BFLOAT16},
    };
    report(bench, shapes, COUNT(shapes), true);
}

void bench_sweep(rig *bench) {
    static const int64_t batches[] = {32, 256, 2048}, lengths[] = {50, 300, 2000};
    static const shape rows[] = {
        {.width = 1, .dtype = RC_FLOAT32},  {.width = 7, .dtype = RC_FLOAT32},
        {.width = 14, .dtype = RC_FLOAT32}, {.width = 24, .dtype = RC_FLOAT32},
        {.width = 7, .dtype = RC_BFLOAT16}, {.width = 33, .dtype = RC_FLOAT16},
        {.width = 14, .dtype = RC_FLOAT16}, {.width = 64, .dtype = RC_BFLOAT16},
    };
    shape shapes[COUNT(rows) * COUNT(batches) * COUNT(lengths)], *next = shapes;
    for (size_t r = 0; r < COUNT(rows); r++)
        for (size_t b = 0; b < COUNT(batches); b++)
            for (size_t l = 0; l < COUNT(lengths); l++)
                *next++ =
                    (shape){batches[b], lengths[l], lengths[l] / 2, rows[r].width, rows[r].dtype};
    report(bench, shapes, COUNT(shapes), false);
}
