#include "daemon/resample/interpolator.h"

#include "daemon/engine/rows/staging.h"
#include "daemon/transforms/build.h"
#include "kernels/pick.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A few queues keep a GPU busy, and each costs pinned memory. */
enum { BUFFERS = 16, GPU_BUFFERS = 4, BUFFER_BYTES = 4 << 20 };
enum { MOST_STEPS = 64, SAMPLE_BYTES = 32 << 10, ALIGNMENT = 256 };

/* A recipe of one output, in which a sample is `steps` rows of the result. */
typedef struct row_kernel {
    rc_row_type row;
    rc_kinds_spec kinds;
    bool is_mean;
    rc_output output;
    rc_part part;
    rc_program program;
    rc_recipe recipe;
    rc_gatherer *gatherer;
    int32_t samples; /* in one launch */
    size_t slot_bytes;
    struct row_kernel *next;
} row_kernel;

typedef struct launch_buffer {
    rc_staging staging;
    bool taken;
} launch_buffer;

struct rc_interpolator {
    rc_engine *engine;
    const rc_spec *spec;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t freed;
    row_kernel *kernels;
    rc_arena arena;
    launch_buffer buffers[BUFFERS];
};

rc_interpolator *rc_interpolator_open(rc_engine *engine, const rc_spec *spec) {
    rc_interpolator *interpolator = calloc(1, sizeof *interpolator);
    if (!interpolator)
        return NULL;
    interpolator->engine = engine;
    interpolator->spec = spec;
    pthread_mutex_init(&interpolator->lock, NULL);
    pthread_cond_init(&interpolator->freed, NULL);
    return interpolator;
}

void rc_interpolator_close(rc_interpolator *interpolator) {
    if (!interpolator)
        return;
    for (int i = 0; i < BUFFERS; i++)
        rc_staging_close(&interpolator->buffers[i].staging);
    for (row_kernel *kernel = interpolator->kernels; kernel; kernel = kernel->next)
        interpolator->engine->device.backend->ops->gatherer_close(kernel->gatherer);
    rc_arena_free(&interpolator->arena);
    pthread_cond_destroy(&interpolator->freed);
    pthread_mutex_destroy(&interpolator->lock);
    free(interpolator);
}

static size_t aligned(size_t bytes) {
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

/* Its result, the two rows that each may come from, and its part of the plan. */
static size_t sample_bytes(const row_kernel *kernel) {
    return (size_t)kernel->output.step_count * (3 * rc_row_bytes(&kernel->row) + sizeof(rc_pick)) +
           sizeof(rc_sample) + sizeof(rc_track) + sizeof(int64_t);
}

static bool make_kernel(rc_interpolator *interpolator, const rc_output_track *track,
                        row_kernel *kernel, rc_error *error) {
    static const int32_t unused_steps[MOST_STEPS];
    const rc_row_type *row = &track->stream.view.row;
    size_t steps = SAMPLE_BYTES / rc_row_bytes(row) + 1;
    int32_t width = (int32_t)row->elements;
    *kernel =
        (row_kernel){.row = *row,
                     .is_mean = track->stream.interp == RC_INTERP_MEAN,
                     .part = {width, width, 0},
                     .output = {.mask_offset = -1,
                                .has_spans = rc_stream_has_spans(&track->stream),
                                .step_count = steps < MOST_STEPS ? (int32_t)steps : MOST_STEPS,
                                .part_count = 1,
                                .width = width,
                                .run = width,
                                .dtype = (uint8_t)row->dtype}};
    kernel->samples = (int32_t)(BUFFER_BYTES / sample_bytes(kernel)) + 1;
    /* The kernel writes a sample's two indexes, here both to the same place. */
    kernel->output.offset = (int64_t)aligned((size_t)kernel->samples * sizeof(int64_t));
    kernel->slot_bytes =
        (size_t)kernel->output.offset +
        aligned((size_t)kernel->samples * kernel->output.step_count * rc_row_bytes(row));
    kernel->recipe =
        (rc_recipe){&kernel->output,       &kernel->part,   unused_steps,
                    .output_count = 1,     .part_count = 1, .step_count = kernel->output.step_count,
                    .timestamp_offset = -1};
    if (track->stream.kinds.count || kernel->output.has_spans) {
        rc_stream_spec spec = track->spec;
        size_t count = track->stream.kinds.count;
        rc_kind_spec *kinds = rc_arena_array(&interpolator->arena, count + 1, sizeof *kinds);
        if (!kinds)
            return rc_fail_memory(error);
        for (size_t i = 0; i < count; i++)
            kinds[i] = track->stream.kinds.entries[i];
        spec.kinds = kernel->kinds = (rc_kinds_spec){kinds, count};
        if (!rc_kinds_program((rc_spec_context){interpolator->spec, &interpolator->arena, error},
                              &spec, row, &kernel->program))
            return false;
        kernel->recipe.programs = &kernel->program;
        kernel->recipe.program_count = 1;
        kernel->output.staged = true;
        kernel->output.run = kernel->program.columns;
    }
    rc_backend *device = interpolator->engine->device.backend;
    return device->ops->gatherer_open(device, &kernel->recipe, &kernel->gatherer, error);
}

static bool same_kinds(rc_kinds_spec a, rc_kinds_spec b) {
    bool same = a.count == b.count;
    for (size_t i = 0; same && i < a.count; i++) {
        rc_column_range x = a.entries[i].columns, y = b.entries[i].columns;
        same = a.entries[i].kind == b.entries[i].kind && x.start == y.start && x.stop == y.stop &&
               x.is_index == y.is_index && x.to_end == y.to_end;
    }
    return same;
}

static const row_kernel *find_kernel(rc_interpolator *interpolator, const rc_output_track *track,
                                     rc_error *error) {
    const rc_row_type *row = &track->stream.view.row;
    row_kernel *kernel = interpolator->kernels;
    while (kernel &&
           !(same_kinds(kernel->kinds, track->stream.kinds) && kernel->row.dtype == row->dtype &&
             kernel->is_mean == (track->stream.interp == RC_INTERP_MEAN) &&
             rc_row_same_shape(&kernel->row, row)))
        kernel = kernel->next;
    if (kernel)
        return kernel;
    kernel = rc_arena_array(&interpolator->arena, 1, sizeof *kernel);
    if (!(kernel ? make_kernel(interpolator, track, kernel, error) : rc_fail_memory(error)))
        return NULL;
    kernel->next = interpolator->kernels;
    return interpolator->kernels = kernel;
}

static launch_buffer *take_buffer(rc_interpolator *interpolator) {
    int count = interpolator->engine->device.backend->is_gpu ? GPU_BUFFERS : BUFFERS;
    for (;; pthread_cond_wait(&interpolator->freed, &interpolator->lock))
        for (launch_buffer *s = interpolator->buffers; s < interpolator->buffers + count; s++)
            if (!s->taken) {
                s->taken = true;
                return s;
            }
}

static rc_rows rows_behind(rc_picked_rows b) {
    int32_t first = INT32_MAX, end = 0;
    for (int32_t i = 0; i < b.count; i++) {
        rc_rows own = rc_span_rows(b.picks[i], b.spans ? &b.spans[i] : NULL);
        first = MIN(first, own.first);
        end = MAX(end, own.first + own.count);
    }
    return (rc_rows){NULL, first, end - first};
}

/* Returns them as the device sees them. Only a mean asks for stamps. */
static const rc_row_span *stage_spans(rc_staging *staging, rc_picked_rows b, rc_rows rows,
                                      int32_t room) {
    rc_row_span *own = rc_staging_take_front(staging, aligned((size_t)room * sizeof *own));
    double *stamps = rc_staging_take_front(staging, aligned((size_t)rows.count * sizeof *stamps));
    for (int32_t i = 0; i < room; i++) {
        int32_t from = MIN(i, b.count - 1), at = b.picks[from].row;
        own[i] = b.spans[from];
        if (!own[i].stamps)
            continue;
        for (int32_t row = MAX(at - own[i].earlier, rows.first); row <= at; row++)
            stamps[row - rows.first] = b.stamps[row];
        own[i].stamps = rc_staging_on_device(staging, stamps + (at - rows.first));
    }
    return rc_staging_on_device(staging, own);
}

/* The buffer holds the slot, and then all that goes to the device, in one piece. */
static bool launch(rc_engine *engine, rc_staging *staging, const row_kernel *kernel,
                   const rc_output_track *track, rc_picked_rows b, void *out, rc_error *error) {
    int32_t count = b.count, steps = kernel->output.step_count,
            samples = (count + steps - 1) / steps;
    size_t row_bytes = rc_row_bytes(&kernel->row);
    rc_rows rows = rows_behind(b);
    rc_staging_reset(staging);
    char *slot = rc_staging_take_front(staging, kernel->slot_bytes);
    rc_sample *plan = rc_staging_take_front(staging, aligned(samples * sizeof *plan));
    rc_track *tracks = rc_staging_take_front(staging, aligned(samples * sizeof *tracks));
    rc_pick *own = rc_staging_take_front(staging, aligned((size_t)samples * steps * sizeof *own));
    for (int32_t i = 0; i < samples * steps; i++) {
        own[i] = b.picks[MIN(i, count - 1)];
        own[i].row -= rows.first;
    }
    const rc_row_span *spans = b.spans ? stage_spans(staging, b, rows, samples * steps) : NULL;
    void *sources = rc_staging_take_front(staging, rows.count * row_bytes);
    memcpy(sources, (const char *)b.rows + rows.first * row_bytes, rows.count * row_bytes);
    for (int32_t i = 0; i < samples; i++) {
        tracks[i] =
            (rc_track){.rows = rc_staging_on_device(staging, sources),
                       .picks = rc_staging_on_device(staging, own + (size_t)i * steps),
                       .spans = spans ? spans + (size_t)i * steps : NULL,
                       .accrues = rc_stream_has_increment(&track->stream),
                       .dtype = (uint8_t)kernel->row.dtype,
                       .interp = kernel->output.staged ? rc_staged_interp(track->stream.interp)
                                                       : track->stream.interp};
        plan[i] = (rc_sample){.slot = rc_staging_on_device(staging, slot),
                              .tracks = rc_staging_on_device(staging, &tracks[i]),
                              .batch_index = i};
    }
    const rc_backend *device = engine->device.backend;
    const rc_backend_ops *ops = device->ops;
    char *result = slot + kernel->output.offset;
    rc_kernel variant = engine->kernel == RC_KERNEL_AUTO ? RC_KERNEL_OPTIMIZED : engine->kernel;
    bool ok =
        (!device->is_gpu || ops->copy(staging->queue, rc_staging_on_device(staging, plan), plan,
                                      staging->front - kernel->slot_bytes, error)) &&
        ops->gather(staging->queue, kernel->gatherer,
                    (rc_plan){rc_staging_on_device(staging, plan), samples}, variant, error) &&
        (!device->is_gpu || ops->copy(staging->queue, result, rc_staging_on_device(staging, result),
                                      count * row_bytes, error));
    ok = ops->wait(staging->queue, NULL, ok ? error : NULL) && ok;
    if (ok)
        memcpy(out, result, count * row_bytes);
    return ok;
}

static bool fit_buffer(rc_engine *engine, rc_staging *staging, const row_kernel *kernel,
                       rc_picked_rows b, rc_error *error) {
    size_t needed = (size_t)kernel->samples * sample_bytes(kernel) + (size_t)10 * ALIGNMENT;
    if (b.spans)
        needed += ((size_t)b.count + MOST_STEPS) * sizeof *b.spans +
                  (size_t)rows_behind(b).count * (rc_row_bytes(&kernel->row) + sizeof *b.stamps);
    if (staging->bytes >= needed)
        return true;
    rc_staging_close(staging);
    size_t usual = (size_t)BUFFER_BYTES * 5 / 4;
    bool ok = rc_staging_open(staging, engine, needed > usual ? needed : usual, error);
    if (!ok)
        rc_staging_close(staging);
    return ok;
}

bool rc_interpolator_run(rc_interpolator *interpolator, const rc_output_track *track,
                         rc_picked_rows picked, void *out, rc_error *error) {
    pthread_mutex_lock(&interpolator->lock);
    const row_kernel *kernel = find_kernel(interpolator, track, error);
    launch_buffer *s = kernel ? take_buffer(interpolator) : NULL;
    pthread_mutex_unlock(&interpolator->lock);
    if (!kernel)
        return false;
    bool ok = fit_buffer(interpolator->engine, &s->staging, kernel, picked, error);
    int32_t most = kernel->samples * kernel->output.step_count;
    for (int64_t done = 0; ok && done < picked.count; done += most) {
        rc_picked_rows part = picked;
        part.picks += done;
        part.spans = part.spans ? part.spans + done : NULL;
        part.count = (int32_t)MIN(picked.count - done, most);
        ok = launch(interpolator->engine, &s->staging, kernel, track, part,
                    (char *)out + done * rc_row_bytes(&kernel->row), error);
    }
    pthread_mutex_lock(&interpolator->lock);
    s->taken = false;
    pthread_cond_signal(&interpolator->freed);
    pthread_mutex_unlock(&interpolator->lock);
    return ok;
}
