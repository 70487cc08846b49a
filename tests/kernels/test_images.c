/* The image kernel on both back ends: random stages on random frames, and the awkward sizes. */
#include "tests/kernels/harness.h"
#include "tests/kernels/image_reference.h"
#include "tests/kernels/reference.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { FRAMES = 3, RANDOM_CASES = 240 };

typedef struct image_case {
    rc_frame_shape source;
    rc_dtype dtype;
    rc_image_stages stages;
} image_case;

static const image_case fixed_cases[] = {
    {{84, 84, 3}, RC_BFLOAT16, {.crop = {76, 76}, .chw = true}},
    {{120, 160, 3}, RC_UINT8, {.resize = {56, 56}, .letterbox = true, .antialias = true}},
    {{200, 100, 3}, RC_UINT8, {.jitter = true, .contrast = true}},
    {{3, 8000, 3}, RC_UINT8, {.resize = {2, 1100}, .antialias = true}},
    {{2, 3100, 1}, RC_FLOAT32, {.flip_vertical = true}},
    {{700, 5, 3}, RC_FLOAT32, {.resize = {1, 1}, .antialias = true}},
    {{300, 2, 3}, RC_UINT8, {.resize = {9, 9}, .letterbox = true, .antialias = true}},
    {{1, 1, 4}, RC_FLOAT16, {.resize = {40, 33}}},
};

static int32_t up_to(uint64_t *seed, int32_t most) {
    return (int32_t)(random_bits(seed) % (uint64_t)(most + 1));
}

static image_case random_case(uint64_t *seed) {
    static const int32_t channels[] = {1, 3, 3, 4};
    static const rc_dtype dtypes[] = {RC_UINT8, RC_FLOAT16, RC_BFLOAT16, RC_FLOAT32, RC_FLOAT64};
    image_case test;
    test.source.height = 1 + up_to(seed, 30);
    test.source.width = 1 + up_to(seed, 50);
    test.source.channels = channels[up_to(seed, 3)];
    test.dtype = dtypes[up_to(seed, 4)];
    uint64_t choices = random_bits(seed) >> 20;
    rc_image_stages *stages = &test.stages;
    *stages = (rc_image_stages){.flip_vertical = choices & 1,
                                .letterbox = choices & 2,
                                .antialias = choices & 4,
                                .jitter = choices & 8 && test.source.channels < 4,
                                .normalize = choices & 16 && test.dtype != RC_UINT8,
                                .chw = choices & 32};
    stages->contrast = stages->jitter && choices & 64;
    if (choices & 128) {
        stages->crop.height = 1 + up_to(seed, test.source.height - 1);
        stages->crop.width = 1 + up_to(seed, test.source.width - 1);
    }
    if (choices & 256) {
        stages->resize.height = 1 + up_to(seed, 30);
        stages->resize.width = 1 + up_to(seed, 40);
    }
    for (int c = 0; c < RC_MAX_CHANNELS; c++) {
        stages->mean[c] = random_between(seed, 0, 1);
        stages->std[c] = random_between(seed, 0.1, 1);
    }
    return test;
}

static rc_job_frame random_frame(uint64_t *seed, const image_case *test) {
    const rc_image_stages *stages = &test->stages;
    rc_job_frame frame = {.jitter.contrast = 1};
    frame.bgr = up_to(seed, 1);
    frame.is_pad = up_to(seed, 1);
    if (up_to(seed, 9) > 0)
        frame.pixels = random_elements(seed, RC_UINT8, rc_frame_bytes(test->source), false);
    if (stages->crop.height) {
        frame.top = up_to(seed, test->source.height - stages->crop.height);
        frame.left = up_to(seed, test->source.width - stages->crop.width);
    }
    frame.jitter.brightness = (float)random_between(seed, 0.3, 1.7);
    frame.jitter.saturation = (float)random_between(seed, 0, 2);
    frame.jitter.hue = up_to(seed, 3) ? (float)random_between(seed, -0.5, 0.5) : 0;
    if (stages->contrast)
        frame.jitter.contrast = (float)random_between(seed, 0, 2);
    return frame;
}

/* The frames' outputs, one after another. The caller frees them. */
static char *transform(device *on, const image_case *test, const rc_job_frame *frames,
                       size_t *bytes) {
    rc_image_job job = {rc_image_recipe_of(&test->stages, test->source, test->dtype),
                        .count = FRAMES};
    char *tables = host_alloc(job.recipe.table_bytes);
    rc_image_write_tables(&test->stages, &job.recipe, test->dtype, tables);
    job.tables = upload(on, tables, job.recipe.table_bytes, 0);
    free(tables);

    size_t source_bytes = rc_frame_bytes(test->source);
    size_t out_bytes = rc_dtype_size(test->dtype) * job.recipe.rows.length *
                       job.recipe.columns.length * test->source.channels;
    char *out = output_alloc(on, *bytes = FRAMES * out_bytes, 0);
    uint8_t *masks = output_alloc(on, FRAMES, 0);
    rc_job_frame placed[FRAMES];
    for (size_t i = 0; i < FRAMES; i++) {
        placed[i] = frames[i];
        placed[i].out = out + i * out_bytes;
        placed[i].mask = i > 0 ? masks + i : NULL;
        if (!frames[i].pixels)
            continue;
        uint8_t *pixels = (uint8_t *)device_alloc(on, (i + source_bytes + 3) / 4 * 4) + i;
        transfer(on, pixels, frames[i].pixels, source_bytes);
        placed[i].pixels = pixels;
    }
    job.frames = upload(on, placed, sizeof placed, 0);
    const rc_backend_ops *ops = on->backend->ops;
    require(ops->transform(on->backend, ops->queue_stream(on->queue), &job, &on->error) &&
                ops->wait(on->queue, NULL, &on->error),
            "%s", on->error.message);

    uint8_t *flags = output_fetch(on, masks, FRAMES, "masks");
    for (size_t i = 0; i < FRAMES; i++)
        require(flags[i] == (i > 0 ? frames[i].is_pad : POISON), "mask %zu is wrong", i);
    free(flags);
    char *result = output_fetch(on, out, *bytes, "frames");
    free_all(on);
    return result;
}

static bool is_level(const image_case *test, int channel, double level, double got) {
    const rc_image_stages *stages = &test->stages;
    if (!stages->normalize)
        return got == level;
    double wanted = (level / 255 - stages->mean[channel]) / stages->std[channel];
    double rounding = fabs(decode(test->dtype, encode(test->dtype, wanted)) - wanted);
    return fabs(got - wanted) <= rounding + (test->dtype == RC_FLOAT64 ? 1e-14 : 4e-6);
}

/* Each element is the nearest level, or the other one where that is almost as near. */
static void check_frame(const image_case *test, const rc_job_frame *frame, size_t index,
                        const char *out, const char *name) {
    rc_image_size size;
    double *levels = reference_levels(&test->stages, test->source, frame, &size);
    size_t channels = (size_t)test->source.channels, pixels = (size_t)size.height * size.width;
    double slack = test->stages.jitter ? 0.1 : 0.05;
    for (size_t i = 0; i < pixels * channels; i++) {
        size_t c = i % channels, at = test->stages.chw ? c * pixels + i / channels : i;
        double got = decode(test->dtype, bits_at(out, test->dtype, index * pixels * channels + at));
        require(is_level(test, (int)c, fabs(round(levels[i] - slack)), got) ||
                    is_level(test, (int)c, round(levels[i] + slack), got),
                "%s, frame %zu, pixel %zu, channel %zu: %g does not stand for level %g", name,
                index, i / channels, c, got, levels[i]);
    }
    free(levels);
}

static void check_cases(device *on) {
    device *cpu = open_cpu();
    uint64_t seed = 5;
    for (size_t n = 0; n < COUNT(fixed_cases) + RANDOM_CASES; n++) {
        image_case test = n < COUNT(fixed_cases) ? fixed_cases[n] : random_case(&seed);
        char name[32];
        snprintf(name, sizeof name, "case %zu", n);
        rc_job_frame frames[FRAMES];
        for (size_t i = 0; i < FRAMES; i++)
            frames[i] = random_frame(&seed, &test);
        size_t bytes;
        char *got = transform(on, &test, frames, &bytes);
        char *plain = transform(cpu, &test, frames, &bytes);
        for (size_t i = 0; i < FRAMES; i++) {
            check_frame(&test, &frames[i], i, got, name);
            free((void *)frames[i].pixels);
        }
        require(memcmp(got, plain, bytes) == 0, "%s: the CPU gives other bytes", name);
        free(got);
        free(plain);
    }
    close_device(cpu);
    close_device(on);
}

Test(cpu_kernels, image_stages) {
    check_cases(open_cpu());
}

/* With the channels first the CPU may compute its elements; with them last it looks them up. */
static void compare_axes(device *cpu, uint64_t *seed, image_case test, size_t number) {
    rc_job_frame frames[FRAMES];
    for (size_t i = 0; i < FRAMES; i++)
        frames[i] = random_frame(seed, &test);
    size_t bytes, size = rc_dtype_size(test.dtype), channels = (size_t)test.source.channels;
    test.stages.chw = true;
    char *first = transform(cpu, &test, frames, &bytes);
    test.stages.chw = false;
    char *last = transform(cpu, &test, frames, &bytes);
    size_t elements = bytes / size / FRAMES, pixels = elements / channels;
    for (size_t i = 0; i < FRAMES * elements; i++) {
        size_t own = i % elements, at = i - own + own % channels * pixels + own / channels;
        require(memcmp(first + at * size, last + i * size, size) == 0, "case %zu, element %zu",
                number, i);
    }
    for (size_t i = 0; i < FRAMES; i++)
        free((void *)frames[i].pixels);
    free(first);
    free(last);
}

Test(cpu_kernels, the_order_of_an_images_axes_changes_no_bit) {
    device *cpu = open_cpu();
    uint64_t seed = 6;
    for (size_t n = 0; n < RANDOM_CASES; n++)
        compare_axes(cpu, &seed, random_case(&seed), n);
    close_device(cpu);
}

/* Without `normalize` the vectors always serve. */
Test(cpu_kernels, image_rows_of_every_width_around_the_vectors) {
    static const int32_t channels[] = {1, 3, 4};
    static const rc_dtype dtypes[] = {RC_FLOAT16, RC_BFLOAT16, RC_FLOAT32};
    device *cpu = open_cpu();
    uint64_t seed = 7;
    for (size_t n = 0, width = 15; width <= 49; width++) {
        for (size_t kind = 0; kind < COUNT(channels) * COUNT(dtypes); kind++, n++) {
            image_case test = {{3, (int32_t)width, channels[kind / COUNT(dtypes)]},
                               dtypes[kind % COUNT(dtypes)],
                               {.flip_vertical = up_to(&seed, 1)}};
            compare_axes(cpu, &seed, test, n);
            test.stages.resize = (rc_image_size){2, (int32_t)width};
            compare_axes(cpu, &seed, test, n);
        }
    }
    close_device(cpu);
}

Test(cuda_kernels, image_stages) {
    check_cases(open_gpu());
}
