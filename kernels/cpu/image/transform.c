/* The image kernel on the CPU. A thread takes whole frames, and passes one row at a time through
 * resize and jitter, so that nothing in between leaves its first-level cache. */
#include "kernels/cpu/image/image.h"
#include "kernels/cpu/image/levels.h"
#include "kernels/cpu/kernels.h"
#include "kernels/image/pixel.h"

#include <stdatomic.h>
#include <stdlib.h>

/* A small frame ends before the hardware has learnt to prefetch it. */
enum { SMALL_FRAME_BYTES = 64 << 10 };

typedef struct transforming {
    const rc_image_job *job;
    bool avx2;
    atomic_bool out_of_memory;
} transforming;

/* One thread's rows. Those as wide as the output lie one channel after another, in RGB order. */
typedef struct scratch {
    uint32_t *sums;    /* as wide as the crop */
    uint16_t *columns; /* the same */
    uint16_t *fine;
    uint8_t *levels;
} scratch;

static int stored_channel(const rc_job_frame *frame, int channels, int channel) {
    return frame->bgr && channels > 1 && channel < 3 ? 2 - channel : channel;
}

static void filter_down(const rc_image_job *job, const rc_job_frame *frame, int32_t y,
                        uint32_t *restrict sums, uint16_t *restrict columns) {
    const rc_image_recipe *recipe = &job->recipe;
    const uint16_t *weights = (const uint16_t *)(job->tables + recipe->rows.weights_at) + y;
    int32_t first = ((const int32_t *)(job->tables + recipe->rows.firsts_at))[y];
    size_t count = (size_t)recipe->columns.cropped * recipe->source.channels;
    memset(sums, 0, count * sizeof *sums);
    for (int32_t k = 0; k < recipe->rows.taps; k++) {
        const uint8_t *row = rc_crop_corner(recipe, frame) + (first + k) * rc_crop_pitch(recipe);
        uint16_t weight = weights[(size_t)k * recipe->rows.pitch];
        for (size_t i = 0; weight && i < count; i++)
            sums[i] += (uint32_t)weight * row[i];
    }
    for (size_t i = 0; i < count; i++)
        columns[i] = (uint16_t)rc_fine_of_column_sum(sums[i]);
}

/* Inlined for each number of channels, so that the sums stay in registers. */
RC_SHARED void filter_along(const rc_image_job *job, const rc_job_frame *frame, int channels,
                            const scratch *rows) {
    const rc_image_axis *axis = &job->recipe.columns;
    const int32_t *firsts = (const int32_t *)(job->tables + axis->firsts_at);
    const uint16_t *weights = (const uint16_t *)(job->tables + axis->weights_at);
    for (int32_t x = 0; x < axis->length; x++) {
        const uint16_t *source = rows->columns + (size_t)firsts[x] * channels;
        uint32_t sums[RC_MAX_CHANNELS] = {0};
        for (size_t k = 0; k < (size_t)axis->taps; k++)
            for (int c = 0; c < channels; c++)
                sums[c] += (uint32_t)weights[k * axis->pitch + x] * source[k * channels + c];
        for (int c = 0; c < channels; c++)
            rows->fine[stored_channel(frame, channels, c) * axis->length + x] =
                (uint16_t)rc_fine_of_row_sum(sums[c]);
    }
}

/* The whole crop. */
static rc_level_rows stored_rows(const rc_image_recipe *recipe, const rc_job_frame *frame) {
    rc_level_rows rows = {.pitch = rc_crop_pitch(recipe),
                          .stride = recipe->source.channels,
                          .count = recipe->rows.cropped};
    const uint8_t *corner = rc_crop_corner(recipe, frame);
    for (int c = 0; c < RC_MAX_CHANNELS; c++)
        rows.first[c] = corner + (c < rows.stride ? stored_channel(frame, rows.stride, c) : 0);
    return rows;
}

static void make_fine_row(const rc_image_job *job, const rc_job_frame *frame, int32_t y,
                          const scratch *rows) {
    size_t channels = (size_t)job->recipe.source.channels, width = job->recipe.columns.length;
    if (!job->recipe.resize) {
        rc_level_rows stored = stored_rows(&job->recipe, frame);
        for (size_t c = 0; c < channels; c++) {
            const uint8_t *levels = stored.first[c] + y * stored.pitch;
            for (size_t x = 0; x < width; x++)
                rows->fine[c * width + x] = (uint16_t)(levels[x * channels] << RC_FINE_BITS);
        }
        return;
    }
    filter_down(job, frame, y, rows->sums, rows->columns);
    if (channels == 3)
        filter_along(job, frame, 3, rows);
    else if (channels == 4)
        filter_along(job, frame, 4, rows);
    else
        filter_along(job, frame, 1, rows);
}

RC_SHARED rc_colour colour_at(const uint16_t *fine, int channels, size_t width, size_t x) {
    size_t plane = channels == 1 ? 0 : width;
    return (rc_colour){fine[x], fine[plane + x], fine[2 * plane + x]};
}

static float measure_mean(const rc_image_job *job, const rc_job_frame *frame, const scratch *rows) {
    int channels = job->recipe.source.channels;
    size_t width = (size_t)job->recipe.columns.length;
    unsigned long long sum = 0;
    for (int32_t y = 0; y < job->recipe.rows.length; y++) {
        make_fine_row(job, frame, y, rows);
        for (size_t x = 0; x < width; x++)
            sum +=
                rc_jitter_grey(colour_at(rows->fine, channels, width, x), channels, frame->jitter);
    }
    return rc_mean_grey(&job->recipe, sum);
}

RC_SHARED void jitter_row(uint16_t *fine, int channels, size_t width, rc_jitter jitter,
                          float mean) {
    for (size_t x = 0; x < width; x++) {
        rc_colour colour =
            rc_jitter_colour(colour_at(fine, channels, width, x), channels, jitter, mean);
        fine[x] = (uint16_t)rc_round_fine(colour.r);
        if (channels > 1) {
            fine[width + x] = (uint16_t)rc_round_fine(colour.g);
            fine[2 * width + x] = (uint16_t)rc_round_fine(colour.b);
        }
    }
}

static rc_level_rows make_row(const rc_image_job *job, const rc_job_frame *frame, int32_t y,
                              float mean, const scratch *rows) {
    const rc_image_recipe *recipe = &job->recipe;
    size_t channels = (size_t)recipe->source.channels, width = (size_t)recipe->columns.length;
    make_fine_row(job, frame, y, rows);
    if (recipe->jitter && channels == 3)
        jitter_row(rows->fine, 3, width, frame->jitter, mean);
    else if (recipe->jitter)
        jitter_row(rows->fine, 1, width, frame->jitter, mean);
    uint8_t *levels = rows->levels;
    const uint16_t *fine = rows->fine;
    for (size_t i = 0; i < channels * width; i++)
        levels[i] = (uint8_t)rc_level_of_fine(fine[i]);
    rc_level_rows row = {.stride = 1, .y = y, .count = 1};
    for (size_t c = 0; c < RC_MAX_CHANNELS; c++)
        row.first[c] = levels + c % channels * width;
    return row;
}

static void store_crop(const transforming *work, const rc_job_frame *frame,
                       const rc_job_frame *next) {
    const rc_image_recipe *recipe = &work->job->recipe;
    rc_level_rows crop = stored_rows(recipe, frame);
    if (next && rc_frame_bytes(recipe->source) <= SMALL_FRAME_BYTES)
        crop.upcoming = next->pixels;
    if (recipe->element_size > 1 || frame->bgr || recipe->chw) {
        rc_store_levels(work->job, &crop, work->avx2, frame->out);
        return;
    }
    size_t row_bytes = (size_t)recipe->columns.length * recipe->source.channels;
    for (int32_t y = 0; y < crop.count; y++)
        memcpy((char *)frame->out + y * row_bytes, crop.first[0] + y * crop.pitch, row_bytes);
}

static void transform_frame(const transforming *work, const rc_job_frame *frame,
                            const rc_job_frame *next, const scratch *rows) {
    const rc_image_job *job = work->job;
    const rc_image_recipe *recipe = &job->recipe;
    if (!frame->pixels) {
        const uint8_t black = 0;
        rc_level_rows blank = {{&black, &black, &black, &black}, .count = recipe->rows.length};
        rc_store_levels(job, &blank, work->avx2, frame->out);
    } else if (!recipe->resize && !recipe->jitter) {
        store_crop(work, frame, next);
    } else {
        float mean = recipe->contrast ? measure_mean(job, frame, rows) : 0;
        for (int32_t y = 0; y < recipe->rows.length; y++) {
            rc_level_rows row = make_row(job, frame, y, mean, rows);
            rc_store_levels(job, &row, work->avx2, frame->out);
        }
    }
    if (frame->mask)
        *frame->mask = frame->is_pad;
}

static void transform_frames(void *context, int64_t begin, int64_t end) {
    transforming *work = context;
    const rc_image_recipe *recipe = &work->job->recipe;
    size_t before = (size_t)recipe->columns.cropped * recipe->source.channels;
    size_t after = (size_t)recipe->columns.length * recipe->source.channels;
    scratch rows = {.sums = calloc(before * (sizeof *rows.sums + sizeof *rows.columns) +
                                       after * (sizeof *rows.fine + sizeof *rows.levels),
                                   1)};
    if (!rows.sums) {
        work->out_of_memory = true;
        return;
    }
    rows.columns = (uint16_t *)(rows.sums + before);
    rows.fine = rows.columns + before;
    rows.levels = (uint8_t *)(rows.fine + after);
    const rc_job_frame *frames = work->job->frames;
    for (int64_t i = begin; i < end; i++)
        transform_frame(work, &frames[i], i + 1 < end ? &frames[i + 1] : NULL, &rows);
    free(rows.sums);
}

bool rc_cpu_transform(rc_pool *pool, const rc_image_job *job, bool avx2, rc_error *error) {
    transforming work = {.job = job, .avx2 = avx2};
    int64_t grain = rc_cpu_grain((int64_t)rc_frame_bytes(job->recipe.source));
    rc_pool_run(pool, job->count, grain, transform_frames, &work);
    return !work.out_of_memory || rc_fail_memory(error);
}
