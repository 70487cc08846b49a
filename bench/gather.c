/* The gather on bursts like the daemon's, timed by the back end itself with a cold L2 cache. */
#include "bench/benches.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_STREAMS = 5, MAX_STEPS = 16 };

enum { MAX_COLUMNS = 16, POSE_COLUMNS = 10 };

/* Under POSE, the one output is a position, a quaternion and a gripper. It is taken relative to
 * the second stream by se3, rewritten as rot6d and normalised. */
typedef enum stages { PLAIN, NORMALISED, POSE } stages;

/* Each output is one stream, which has recorded stamps at about 30 Hz. */
typedef struct burst {
    const char *name;
    int32_t batches, batch, steps, episodes, rows;
    rc_dtype out;
    struct {
        int32_t width; /* 0 ends the list */
        rc_dtype dtype;
    } streams[MAX_STREAMS];
    stages stages;
} burst;

/* clang-format off */
static const burst bursts[] = {
    {"32×256 windows, 5 outputs of 16 steps × 2 to 14", 32, 256, 16, 1000, 400, RC_FLOAT32,
     {{14, RC_FLOAT64}, {7, RC_FLOAT32}, {3, RC_FLOAT64}, {4, RC_FLOAT32}, {2, RC_FLOAT64}}, PLAIN},
    {"the same, normalised", 32, 256, 16, 1000, 400, RC_FLOAT32,
     {{14, RC_FLOAT64}, {7, RC_FLOAT32}, {3, RC_FLOAT64}, {4, RC_FLOAT32}, {2, RC_FLOAT64}}, NORMALISED},
    {"32×256 windows of 16 poses: slerp, se3, rot6d, normalised", 32, 256, 16, 1000, 400, RC_FLOAT32,
     {{8, RC_FLOAT32}, {8, RC_FLOAT32}}, POSE},
    {"8×256 samples, 2 cameras × 2 frames of 84×84×3", 8, 256, 2, 100, 200, RC_UINT8,
     {{84 * 84 * 3, RC_UINT8}, {84 * 84 * 3, RC_UINT8}}, PLAIN},
    {"the same, 2×256 samples, to float32", 2, 256, 2, 100, 200, RC_FLOAT32,
     {{84 * 84 * 3, RC_UINT8}, {84 * 84 * 3, RC_UINT8}}, PLAIN},
    {"2×64 samples, 1 frame of 480×640×3", 2, 64, 1, 10, 100, RC_UINT8,
     {{480 * 640 * 3, RC_UINT8}}, PLAIN},
};
/* clang-format on */

typedef struct layout {
    rc_recipe recipe;
    rc_output outputs[MAX_STREAMS];
    rc_part parts[MAX_STREAMS];
    int32_t steps[MAX_STEPS];
    rc_program programs[MAX_STREAMS];
    rc_column_op ops[MAX_COLUMNS];
    rc_scale scales[MAX_COLUMNS];
    int32_t widths[MAX_STREAMS];
    size_t slot_bytes;
    size_t moved_bytes; /* every output row, and one source row for each */
} layout;

/* A burst's memory on the host or on the GPU. */
typedef struct memory {
    void *rows[MAX_STREAMS];
    double *stamps[MAX_STREAMS];
    rc_track *tracks;
    rc_sample *samples;
    char *slots;
} memory;

static int64_t take_bytes(layout *shape, size_t bytes) {
    size_t offset = shape->slot_bytes;
    shape->slot_bytes += (bytes + 255) / 256 * 256;
    return (int64_t)offset;
}

static void add_stages(stages which, layout *shape, int32_t number) {
    rc_output *output = &shape->outputs[number];
    rc_program *program = &shape->programs[number];
    for (int32_t i = 0; i < MAX_COLUMNS; i++) {
        shape->ops[i] = (rc_column_op){.own.column = i, .column = i};
        shape->scales[i] = (rc_scale){0.1, 0.9, INFINITY};
    }
    *program = (rc_program){
        shape->ops,      shape->scales,           &shape->widths[number], .op_count = output->width,
        .part_count = 1, .columns = output->width};
    output->staged = true;
    output->first_program = shape->recipe.program_count++;
    if (which != POSE)
        return;
    for (uint8_t i = 0; i < 4; i++) {
        rc_source source = {i, 0, i == 3 ? RC_KIND_QUAT_XYZW : RC_KIND_PLAIN};
        shape->ops[i] = (rc_column_op){
            source, source, i, RC_RELATIVE_SE3, i, i == 3 ? RC_KIND_ROT6D : RC_KIND_PLAIN, true};
    }
    shape->ops[4] = (rc_column_op){.own.column = 7, .column = POSE_COLUMNS - 1};
    *program = (rc_program){shape->ops,      shape->scales,   shape->widths,          .op_count = 5,
                            .turn_count = 4, .part_count = 2, .columns = POSE_COLUMNS};
    output->base_count = 1;
    output->width = output->run = POSE_COLUMNS;
}

static void add_output(const burst *work, layout *shape, int32_t number) {
    size_t targets = (size_t)work->batch * work->steps, out_size = rc_dtype_size(work->out);
    int32_t width = work->streams[number].width;
    rc_output *output = &shape->outputs[shape->recipe.output_count++];
    *output = (rc_output){.hz = 30,
                          .step_count = work->steps,
                          .first_part = number,
                          .part_count = 1,
                          .width = width,
                          .run = width,
                          .dtype = work->out};
    if (work->stages != PLAIN)
        add_stages(work->stages, shape, number);
    output->offset = take_bytes(shape, targets * output->width * out_size);
    output->mask_offset = take_bytes(shape, targets);
    shape->moved_bytes +=
        work->batches * targets *
        (width * rc_dtype_size(work->streams[number].dtype) + output->width * out_size);
}

static void lay_out(const burst *work, layout *shape) {
    shape->recipe = (rc_recipe){shape->outputs,         shape->parts,
                                shape->steps,           .step_count = work->steps,
                                .timestamp_offset = -1, .programs = shape->programs};
    for (int32_t i = 0; i < MAX_STREAMS && work->streams[i].width; i++) {
        shape->widths[i] = work->streams[i].width;
        shape->parts[shape->recipe.part_count++] = (rc_part){shape->widths[i], shape->widths[i], 0};
        if (i == 0 || work->stages != POSE)
            add_output(work, shape, i);
    }
    for (int32_t i = 0; i < work->steps; i++)
        shape->steps[i] = i;
    shape->recipe.episode_index_offset = take_bytes(shape, work->batch * sizeof(int64_t));
    shape->recipe.frame_index_offset = take_bytes(shape, work->batch * sizeof(int64_t));
}

/* Fills `tracks` and `samples` with addresses in `at`. */
static void write_plan(rig *bench, const burst *work, const layout *shape, const memory *at,
                       rc_track *tracks, rc_sample *samples) {
    int32_t streams = shape->recipe.part_count;
    for (size_t e = 0; e < (size_t)work->episodes; e++) {
        for (int32_t s = 0; s < streams; s++) {
            rc_dtype dtype = work->streams[s].dtype;
            size_t row_bytes = work->streams[s].width * rc_dtype_size(dtype);
            tracks[e * streams + s] = (rc_track){
                .rows = (char *)at->rows[s] + e * work->rows * row_bytes,
                .clock = {.stamps = at->stamps[s] + e * work->rows, .count = work->rows},
                .tolerance = 1e-6,
                .max_gap = INFINITY,
                .dtype = dtype,
                .interp = dtype == RC_UINT8 ? RC_INTERP_NEAREST : RC_INTERP_LINEAR,
            };
        }
    }
    bench->seed = 7; /* host and GPU get the same samples */
    for (int32_t i = 0; i < work->batches * work->batch; i++) {
        int64_t episode = (int64_t)(random_unit(bench) * work->episodes);
        int32_t anchor = (int32_t)(random_unit(bench) * work->rows);
        samples[i] = (rc_sample){.slot = at->slots + i / work->batch * shape->slot_bytes,
                                 .tracks = at->tracks + episode * streams,
                                 .anchors = tracks[episode * streams].clock,
                                 .anchor = anchor,
                                 .batch_index = i % work->batch,
                                 .episode_index = episode,
                                 .frame_index = anchor};
    }
}

static void fill(rig *bench, const burst *work, const layout *shape, memory *host, memory *gpu) {
    size_t rows = (size_t)work->episodes * work->rows;
    for (int32_t s = 0; s < shape->recipe.part_count; s++) {
        size_t elements = rows * work->streams[s].width;
        host->rows[s] = random_elements(bench, work->streams[s].dtype, elements);
        host->stamps[s] = host_alloc(rows * sizeof(double));
        for (size_t i = 0; i < rows; i++)
            host->stamps[s][i] = ((double)(i % work->rows) + 0.4 * random_unit(bench)) / 30;
        gpu->rows[s] = gpu_copy_of(host->rows[s], elements * rc_dtype_size(work->streams[s].dtype));
        gpu->stamps[s] = gpu_copy_of(host->stamps[s], rows * sizeof(double));
    }
    size_t track_bytes = sizeof(rc_track) * work->episodes * MAX_STREAMS;
    size_t sample_bytes = sizeof(rc_sample) * work->batches * work->batch;
    host->tracks = host_alloc(track_bytes);
    host->samples = host_alloc(sample_bytes);
    host->slots = host_alloc(work->batches * shape->slot_bytes);
    gpu->tracks = gpu_alloc(track_bytes);
    gpu->slots = gpu_alloc(work->batches * shape->slot_bytes);
    write_plan(bench, work, shape, gpu, host->tracks, host->samples);
    must_cuda(cudaMemcpy(gpu->tracks, host->tracks, track_bytes, cudaMemcpyHostToDevice));
    gpu->samples = gpu_copy_of(host->samples, sample_bytes);
    write_plan(bench, work, shape, host, host->tracks, host->samples);
}

static void free_on_gpu(void *allocation) {
    must_cuda(cudaFree(allocation));
}

static void release(const memory *all, void (*free_one)(void *)) {
    for (int s = 0; s < MAX_STREAMS; s++) {
        free_one(all->rows[s]);
        free_one(all->stamps[s]);
    }
    free_one(all->tracks);
    free_one(all->samples);
    free_one(all->slots);
}

static double gather_microseconds(rig *bench, rc_backend *backend, const rc_recipe *recipe,
                                  rc_plan plan, rc_kernel kernel) {
    rc_queue *queue = backend->is_gpu ? bench->gpu_queue : bench->cpu_queue;
    rc_gatherer *gatherer;
    must(bench, backend->ops->gatherer_open(backend, recipe, &gatherer, &bench->error));
    double seconds[REPEATS];
    for (int i = 0; i < REPEATS; i++) {
        /* This evicts L2, and keeps the GPU busy while the host submits the gather. */
        if (backend->is_gpu)
            must(bench, backend->ops->copy(queue, bench->scratch + EVICT_BYTES, bench->scratch,
                                           EVICT_BYTES, &bench->error));
        must(bench, backend->ops->gather(queue, gatherer, plan, kernel, &bench->error) &&
                        backend->ops->wait(queue, &seconds[i], &bench->error));
    }
    backend->ops->gatherer_close(gatherer);
    return median(seconds, REPEATS) * 1e6;
}

void bench_gather(rig *bench) {
    printf("| burst | MB | %s µs | baseline µs | optimised µs | copy µs | GB/s | share of copy | "
           "speed-up |\n|---|---|---|---|---|---|---|---|---|\n",
           bench->cpu->name);
    for (const burst *work = bursts; work < bursts + COUNT(bursts); work++) {
        layout shape = {0};
        memory host = {0}, gpu = {0};
        lay_out(work, &shape);
        fill(bench, work, &shape, &host, &gpu);
        int32_t samples = work->batches * work->batch;
        double cpu = gather_microseconds(bench, bench->cpu, &shape.recipe,
                                         (rc_plan){host.samples, samples}, RC_KERNEL_OPTIMIZED);
        double times[RC_KERNEL_BASELINE + 1];
        for (rc_kernel kernel = RC_KERNEL_OPTIMIZED; kernel <= RC_KERNEL_BASELINE; kernel++) {
            size_t bytes = work->batches * shape.slot_bytes;
            must_cuda(cudaMemset(gpu.slots, 0, bytes));
            must_cuda(cudaDeviceSynchronize());
            times[kernel] = gather_microseconds(bench, bench->gpu, &shape.recipe,
                                                (rc_plan){gpu.samples, samples}, kernel);
            must_match(gpu.slots, host.slots, bytes, rc_kernel_name(kernel));
        }
        double baseline = times[RC_KERNEL_BASELINE], optimized = times[RC_KERNEL_OPTIMIZED];
        double copy = copy_microseconds(bench, shape.moved_bytes),
               moved = (double)shape.moved_bytes;
        printf("| %s | %.1f | %.0f | %.1f | %.1f | %.1f | %.0f | %.0f%% | %.1f× |\n", work->name,
               moved / 1e6, cpu, baseline, optimized, copy, moved / optimized / 1e3,
               100 * copy / optimized, baseline / optimized);
        release(&host, free);
        release(&gpu, free_on_gpu);
    }
}
