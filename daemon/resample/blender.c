#include "daemon/resample/blender.h"

#include "daemon/engine/rows/staging.h"
#include "daemon/transforms/plan.h"
#include "kernels/pick.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A few queues keep a GPU busy, and each costs pinned memory. */
enum { STATIONS = 16, GPU_STATIONS = 4, STATION_BYTES = 4 << 20 };
enum { MOST_STEPS = 64, SAMPLE_BYTES = 32 << 10, ALIGNMENT = 256 };

/* A recipe of one output, in which a sample is `steps` rows of the result. */
typedef struct blend_job {
    rc_row_type row;
    rc_kinds_spec kinds;
    bool is_mean;
    rc_output output;
    rc_part part;
    rc_program form;
    rc_recipe recipe;
    rc_gatherer *gatherer;
    int32_t samples; /* in one launch */
    size_t slot_bytes;
    struct blend_job *next;
} blend_job;

typedef struct station {
    rc_staging staging;
    bool taken;
} station;

struct rc_blenders {
    rc_engine *engine;
    const rc_spec *spec;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t freed;
    blend_job *jobs;
    rc_arena arena;
    station stations[STATIONS];
};

rc_blenders *rc_blenders_open(rc_engine *engine, const rc_spec *spec) {
    rc_blenders *blenders = calloc(1, sizeof *blenders);
    if (!blenders)
        return NULL;
    blenders->engine = engine;
    blenders->spec = spec;
    pthread_mutex_init(&blenders->lock, NULL);
    pthread_cond_init(&blenders->freed, NULL);
    return blenders;
}

void rc_blenders_close(rc_blenders *blenders) {
    if (!blenders)
        return;
    for (int i = 0; i < STATIONS; i++)
        rc_staging_close(&blenders->stations[i].staging);
    for (blend_job *job = blenders->jobs; job; job = job->next)
        blenders->engine->device.backend->ops->gatherer_close(job->gatherer);
    rc_arena_free(&blenders->arena);
    pthread_cond_destroy(&blenders->freed);
    pthread_mutex_destroy(&blenders->lock);
    free(blenders);
}

static size_t aligned(size_t bytes) {
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

/* Its result, the two rows that each may come from, and its part of the plan. */
static size_t sample_bytes(const blend_job *job) {
    return (size_t)job->output.step_count * (3 * rc_row_bytes(&job->row) + sizeof(rc_pick)) +
           sizeof(rc_sample) + sizeof(rc_track) + sizeof(int64_t);
}

static bool make_blend_job(rc_blenders *blenders, const rc_output_track *course, blend_job *job,
                           rc_error *error) {
    static const int32_t unused_steps[MOST_STEPS];
    const rc_row_type *row = &course->stream.view.row;
    size_t steps = SAMPLE_BYTES / rc_row_bytes(row) + 1;
    int32_t width = (int32_t)row->elements;
    *job = (blend_job){.row = *row,
                       .is_mean = course->stream.interp == RC_INTERP_MEAN,
                       .part = {width, width, 0},
                       .output = {.mask_offset = -1,
                                  .has_spans = rc_stream_has_spans(&course->stream),
                                  .step_count = steps < MOST_STEPS ? (int32_t)steps : MOST_STEPS,
                                  .part_count = 1,
                                  .width = width,
                                  .run = width,
                                  .dtype = (uint8_t)row->dtype}};
    job->samples = (int32_t)(STATION_BYTES / sample_bytes(job)) + 1;
    /* The kernel writes a sample's two indexes, here both to the same place. */
    job->output.offset = (int64_t)aligned((size_t)job->samples * sizeof(int64_t));
    job->slot_bytes = (size_t)job->output.offset +
                      aligned((size_t)job->samples * job->output.step_count * rc_row_bytes(row));
    job->recipe =
        (rc_recipe){&job->output,          &job->part,      unused_steps,
                    .output_count = 1,     .part_count = 1, .step_count = job->output.step_count,
                    .timestamp_offset = -1};
    if (course->stream.kinds.count || job->output.has_spans) {
        rc_stream_spec spec = course->spec;
        size_t count = course->stream.kinds.count;
        rc_kind_spec *kinds = rc_arena_array(&blenders->arena, count + 1, sizeof *kinds);
        if (!kinds)
            return rc_fail_memory(error);
        for (size_t i = 0; i < count; i++)
            kinds[i] = course->stream.kinds.entries[i];
        spec.kinds = job->kinds = (rc_kinds_spec){kinds, count};
        if (!rc_kinds_program((rc_spec_context){blenders->spec, &blenders->arena, error}, &spec,
                              row, &job->form))
            return false;
        job->recipe.forms = &job->form;
        job->recipe.form_count = 1;
        job->output.staged = true;
        job->output.run = job->form.columns;
    }
    rc_backend *device = blenders->engine->device.backend;
    return device->ops->gatherer_open(device, &job->recipe, &job->gatherer, error);
}

bool rc_blenders_check(const rc_blenders *blenders, const rc_output_track *course,
                       rc_error *error) {
    rc_arena scratch = {0};
    rc_program form;
    bool ok = !course->spec.kinds.count ||
              rc_kinds_program((rc_spec_context){blenders->spec, &scratch, error}, &course->spec,
                               &course->stream.view.row, &form);
    rc_arena_free(&scratch);
    return ok;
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

static const blend_job *find_blend_job(rc_blenders *blenders, const rc_output_track *course,
                                       rc_error *error) {
    const rc_row_type *row = &course->stream.view.row;
    blend_job *job = blenders->jobs;
    while (job && !(same_kinds(job->kinds, course->stream.kinds) && job->row.dtype == row->dtype &&
                    job->is_mean == (course->stream.interp == RC_INTERP_MEAN) &&
                    rc_row_same_shape(&job->row, row)))
        job = job->next;
    if (job)
        return job;
    job = rc_arena_array(&blenders->arena, 1, sizeof *job);
    if (!(job ? make_blend_job(blenders, course, job, error) : rc_fail_memory(error)))
        return NULL;
    job->next = blenders->jobs;
    return blenders->jobs = job;
}

static station *take_station(rc_blenders *blenders) {
    int count = blenders->engine->device.backend->is_gpu ? GPU_STATIONS : STATIONS;
    for (;; pthread_cond_wait(&blenders->freed, &blenders->lock))
        for (station *s = blenders->stations; s < blenders->stations + count; s++)
            if (!s->taken) {
                s->taken = true;
                return s;
            }
}

static rc_rows rows_behind(rc_blending b) {
    int32_t first = INT32_MAX, end = 0;
    for (int32_t i = 0; i < b.count; i++) {
        rc_rows own = rc_span_rows(b.picks[i], b.spans ? &b.spans[i] : NULL);
        first = MIN(first, own.first);
        end = MAX(end, own.first + own.count);
    }
    return (rc_rows){NULL, first, end - first};
}

/* Returns them as the device sees them. Only a mean asks for stamps. */
static const rc_row_span *stage_spans(rc_staging *staging, rc_blending b, rc_rows rows,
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

/* The buffer holds the slot, and then all that goes to the device, in one stretch. */
static bool launch(rc_engine *engine, rc_staging *staging, const blend_job *job,
                   const rc_output_track *course, rc_blending b, void *out, rc_error *error) {
    int32_t count = b.count, steps = job->output.step_count, samples = (count + steps - 1) / steps;
    size_t row_bytes = rc_row_bytes(&job->row);
    rc_rows rows = rows_behind(b);
    rc_staging_reset(staging);
    char *slot = rc_staging_take_front(staging, job->slot_bytes);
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
                       .accrues = rc_stream_has_increment(&course->stream),
                       .dtype = (uint8_t)job->row.dtype,
                       .interp = job->output.staged ? rc_staged_interp(course->stream.interp)
                                                    : course->stream.interp};
        plan[i] = (rc_sample){.slot = rc_staging_on_device(staging, slot),
                              .tracks = rc_staging_on_device(staging, &tracks[i]),
                              .place = i};
    }
    const rc_backend *device = engine->device.backend;
    const rc_backend_ops *ops = device->ops;
    char *result = slot + job->output.offset;
    rc_kernel kernel = engine->kernel == RC_KERNEL_AUTO ? RC_KERNEL_OPTIMIZED : engine->kernel;
    bool ok =
        (!device->is_gpu || ops->copy(staging->queue, rc_staging_on_device(staging, plan), plan,
                                      staging->front - job->slot_bytes, error)) &&
        ops->gather(staging->queue, job->gatherer,
                    (rc_plan){rc_staging_on_device(staging, plan), samples}, kernel, error) &&
        (!device->is_gpu || ops->copy(staging->queue, result, rc_staging_on_device(staging, result),
                                      count * row_bytes, error));
    ok = ops->wait(staging->queue, NULL, ok ? error : NULL) && ok;
    if (ok)
        memcpy(out, result, count * row_bytes);
    return ok;
}

static bool fit_station(rc_engine *engine, rc_staging *staging, const blend_job *job, rc_blending b,
                        rc_error *error) {
    size_t needed = (size_t)job->samples * sample_bytes(job) + (size_t)10 * ALIGNMENT;
    if (b.spans)
        needed += ((size_t)b.count + MOST_STEPS) * sizeof *b.spans +
                  (size_t)rows_behind(b).count * (rc_row_bytes(&job->row) + sizeof *b.stamps);
    if (staging->bytes >= needed)
        return true;
    rc_staging_close(staging);
    size_t usual = (size_t)STATION_BYTES * 5 / 4;
    bool ok = rc_staging_open(staging, engine, needed > usual ? needed : usual, error);
    if (!ok)
        rc_staging_close(staging);
    return ok;
}

bool rc_blenders_run(rc_blenders *blenders, const rc_output_track *course, rc_blending blending,
                     void *out, rc_error *error) {
    pthread_mutex_lock(&blenders->lock);
    const blend_job *job = find_blend_job(blenders, course, error);
    station *s = job ? take_station(blenders) : NULL;
    pthread_mutex_unlock(&blenders->lock);
    if (!job)
        return false;
    bool ok = fit_station(blenders->engine, &s->staging, job, blending, error);
    int32_t most = job->samples * job->output.step_count;
    for (int64_t done = 0; ok && done < blending.count; done += most) {
        rc_blending part = blending;
        part.picks += done;
        part.spans = part.spans ? part.spans + done : NULL;
        part.count = (int32_t)MIN(blending.count - done, most);
        ok = launch(blenders->engine, &s->staging, job, course, part,
                    (char *)out + done * rc_row_bytes(&job->row), error);
    }
    pthread_mutex_lock(&blenders->lock);
    s->taken = false;
    pthread_cond_signal(&blenders->freed);
    pthread_mutex_unlock(&blenders->lock);
    return ok;
}
