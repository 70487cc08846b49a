/* The image kernel on typical bursts, beside a copy of the same bytes. */
#include "bench/benches.h"
#include "kernels/image/recipe.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct burst {
    const char *name;
    int32_t frames;
    rc_frame_shape source;
    rc_image_stages stages;
    rc_dtype dtype;
} burst;

#define UNIT_CHW .normalize = true, .std = {1, 1, 1}, .chw = true
#define TO_224 .resize = {224, 224}, .antialias = true
#define JITTER .jitter = true, .contrast = true

static const burst bursts[] = {
    {"84×84, crop 76, uint8", 4096, {84, 84, 3}, {.crop = {76, 76}}, RC_UINT8},
    {"84×84, crop 76, bfloat16 chw", 4096, {84, 84, 3}, {.crop = {76, 76}, UNIT_CHW}, RC_BFLOAT16},
    {"84×84, crop 75, bfloat16 chw", 4096, {84, 84, 3}, {.crop = {75, 75}, UNIT_CHW}, RC_BFLOAT16},
    {"480×640, bfloat16 chw", 96, {480, 640, 3}, {UNIT_CHW}, RC_BFLOAT16},
    {"480×640, float32 hwc", 96, {480, 640, 3}, {.chw = false}, RC_FLOAT32},
    {"480×640 to 224, bfloat16 chw", 192, {480, 640, 3}, {TO_224, UNIT_CHW}, RC_BFLOAT16},
    {"the same with jitter", 192, {480, 640, 3}, {TO_224, JITTER, UNIT_CHW}, RC_BFLOAT16},
};

static size_t bytes_of(const rc_image_recipe *recipe, int32_t height, int32_t width) {
    return rc_frame_bytes((rc_frame_shape){height, width, recipe->source.channels});
}

static size_t out_bytes(const rc_image_recipe *recipe) {
    return bytes_of(recipe, recipe->rows.length, recipe->columns.length) * recipe->element_size;
}

/* Host and GPU get the same draws. */
static void list_frames(rig *bench, const rc_image_job *job, const void *pixels, char *out) {
    const rc_image_recipe *recipe = &job->recipe;
    bench->seed = 7;
    for (int32_t i = 0; i < job->count; i++) {
        rc_job_frame *frame = &job->frames[i];
        *frame =
            (rc_job_frame){.pixels = (const uint8_t *)pixels + i * rc_frame_bytes(recipe->source),
                           .out = out + i * out_bytes(recipe),
                           .jitter = {1.2f, 0.7f, 1.4f, 0.05f}};
        frame->top = (int32_t)(random_unit(bench) * (recipe->source.height - recipe->rows.cropped));
        frame->left =
            (int32_t)(random_unit(bench) * (recipe->source.width - recipe->columns.cropped));
    }
}

static void launch(rig *bench, const void *job) {
    must(bench, bench->gpu->ops->transform(bench->gpu, bench->stream, job, &bench->error));
}

static void bench_burst(rig *bench, const burst *work) {
    rc_image_recipe recipe = rc_image_recipe_of(&work->stages, work->source, work->dtype);
    size_t count = (size_t)work->frames, stored = count * rc_frame_bytes(work->source);
    size_t written = count * out_bytes(&recipe);
    char *tables = host_alloc(recipe.table_bytes), *expected = host_alloc(written);
    void *pixels = random_elements(bench, RC_UINT8, stored);
    rc_image_write_tables(&work->stages, &recipe, work->dtype, tables);
    rc_image_job host = {recipe, tables, host_alloc(count * sizeof(rc_job_frame)), work->frames};
    list_frames(bench, &host, pixels, expected);
    must(bench, bench->cpu->ops->transform(bench->cpu, NULL, &host, &bench->error));

    char *gpu_pixels = gpu_copy_of(pixels, stored), *out = gpu_alloc(written);
    char *gpu_tables = gpu_copy_of(tables, recipe.table_bytes);
    list_frames(bench, &host, gpu_pixels, out);
    rc_image_job job = {recipe, gpu_tables, gpu_copy_of(host.frames, count * sizeof(rc_job_frame)),
                        work->frames};
    must_cuda(cudaDeviceSynchronize());
    launch(bench, &job);
    must_cuda(cudaDeviceSynchronize());
    must_match(out, expected, written, work->name);

    size_t moved = written + count * bytes_of(&recipe, recipe.rows.cropped, recipe.columns.cropped);
    double kernel = launch_microseconds(bench, launch, &job);
    double copy = copy_microseconds(bench, moved);
    printf("| %s | %zu | %.1f | %.1f | %.0f%% | %.2f |\n", work->name, count, kernel, copy,
           100 * copy / kernel, (double)count / kernel);
    void *on_gpu[] = {gpu_pixels, out, gpu_tables, job.frames};
    void *on_host[] = {pixels, expected, tables, host.frames};
    for (size_t i = 0; i < COUNT(on_gpu); i++) {
        must_cuda(cudaFree(on_gpu[i]));
        free(on_host[i]);
    }
}

void bench_images(rig *bench) {
    printf("| stages | frames | kernel µs | copy µs | share of copy | million frames/s |\n"
           "|---|---|---|---|---|---|\n");
    for (size_t i = 0; i < COUNT(bursts); i++)
        bench_burst(bench, &bursts[i]);
}
