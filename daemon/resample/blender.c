#include "daemon/resample/blender.h"

#include "daemon/engine/staging.h"
#include "daemon/numbers/design.h"
#include "kernels/pick.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* A few queues keep a GPU busy, and each costs pinned memory. */
enum { STATIONS = 16, GPU_STATIONS = 4, STATION_BYTES = 4 << 20 };
enum { MOST_STEPS = 64, SAMPLE_BYTES = 32 << 10, ALIGNMENT = 256 };

/* A recipe of one output, in which a sample is `steps` rows of the result. */
typedef struct mixture {
    rc_row_type row;
    const rc_kind_spec *kinds;
    rc_output output;
    rc_part part;
    rc_form form;
    rc_recipe recipe;
    rc_gatherer *gatherer;
    int32_t samples; /* in one launch */
    size_t slot_bytes;
    struct mixture *next;
} mixture;

typedef struct station {
    rc_staging staging;
    bool taken;
} station;

struct rc_blenders {
    rc_engine *engine;
    const rc_spec *spec;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t freed;
    mixture *mixtures;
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
    for (mixture *m = blenders->mixtures; m; m = m->next)
        blenders->engine->device.backend->ops->gatherer_close(m->gatherer);
    rc_arena_free(&blenders->arena);
    pthread_cond_destroy(&blenders->freed);
    pthread_mutex_destroy(&blenders->lock);
    free(blenders);
}

static size_t aligned(size_t bytes) {
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

/* Its result, the two rows that each may come from, and its part of the plan. */
static size_t sample_bytes(const mixture *m) {
    return (size_t)m->output.step_count * (3 * rc_row_bytes(&m->row) + sizeof(rc_pick)) +
           sizeof(rc_sample) + sizeof(rc_track) + sizeof(int64_t);
}

static bool make_mixture(rc_blenders *blenders, const rc_course *course, mixture *m,
                         rc_error *error) {
    static const int32_t unused_steps[MOST_STEPS];
    const rc_row_type *row = &course->stream.view.row;
    size_t steps = SAMPLE_BYTES / rc_row_bytes(row) + 1;
    int32_t width = (int32_t)row->elements;
    *m = (mixture){.row = *row,
                   .kinds = course->spec.kinds.count ? course->spec.kinds.entries : NULL,
                   .part = {width, width, 0},
                   .output = {.mask_offset = -1,
                              .step_count = steps < MOST_STEPS ? (int32_t)steps : MOST_STEPS,
                              .part_count = 1,
                              .width = width,
                              .run = width,
                              .dtype = (uint8_t)row->dtype}};
    m->samples = (int32_t)(STATION_BYTES / sample_bytes(m)) + 1;
    /* The kernel writes a sample's two indexes, here both to the same place. */
    m->output.offset = (int64_t)aligned((size_t)m->samples * sizeof(int64_t));
    m->slot_bytes = (size_t)m->output.offset +
                    aligned((size_t)m->samples * m->output.step_count * rc_row_bytes(row));
    m->recipe = (rc_recipe){&m->output,
                            &m->part,
                            unused_steps,
                            .output_count = 1,
                            .part_count = 1,
                            .step_count = m->output.step_count,
                            .timestamp_offset = -1};
    if (m->kinds) {
        if (!rc_kinds_form((rc_workshop){blenders->spec, &blenders->arena, error}, &course->spec,
                           row, &m->form))
            return false;
        m->recipe.forms = &m->form;
        m->recipe.form_count = 1;
        m->output.staged = true;
        m->output.run = m->form.columns;
    }
    rc_backend *device = blenders->engine->device.backend;
    return device->ops->gatherer_open(device, &m->recipe, &m->gatherer, error);
}

bool rc_blenders_check(const rc_blenders *blenders, const rc_course *course, rc_error *error) {
    rc_arena scratch = {0};
    rc_form form;
    bool ok =
        !course->spec.kinds.count || rc_kinds_form((rc_workshop){blenders->spec, &scratch, error},
                                                   &course->spec, &course->stream.view.row, &form);
    rc_arena_free(&scratch);
    return ok;
}

static const mixture *find_mixture(rc_blenders *blenders, const rc_course *course,
                                   rc_error *error) {
    const rc_row_type *row = &course->stream.view.row;
    const rc_kind_spec *kinds = course->spec.kinds.count ? course->spec.kinds.entries : NULL;
    mixture *m = blenders->mixtures;
    while (m &&
           !(m->kinds == kinds && m->row.dtype == row->dtype && rc_row_same_shape(&m->row, row)))
        m = m->next;
    if (m)
        return m;
    m = rc_arena_array(&blenders->arena, 1, sizeof *m);
    if (!(m ? make_mixture(blenders, course, m, error) : rc_fail_memory(error)))
        return NULL;
    m->next = blenders->mixtures;
    return blenders->mixtures = m;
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

/* The buffer holds the slot, and then all that goes to the device, in one stretch. */
static bool launch(rc_engine *engine, rc_staging *staging, const mixture *m,
                   const rc_course *course, const char *rows, const rc_pick *picks, int32_t count,
                   void *out, rc_error *error) {
    int32_t steps = m->output.step_count, samples = (count + steps - 1) / steps;
    size_t row_bytes = rc_row_bytes(&m->row);
    int32_t first = picks[0].row, end = first;
    rc_staging_reset(staging);
    char *slot = rc_staging_take_front(staging, m->slot_bytes);
    rc_sample *plan = rc_staging_take_front(staging, aligned(samples * sizeof *plan));
    rc_track *tracks = rc_staging_take_front(staging, aligned(samples * sizeof *tracks));
    rc_pick *own = rc_staging_take_front(staging, aligned((size_t)samples * steps * sizeof *own));
    for (int32_t i = 0; i < samples * steps; i++) {
        own[i] = picks[i < count ? i : count - 1];
        int32_t after = own[i].row + 1 + (own[i].weight != 0);
        end = after > end ? after : end;
        own[i].row -= first;
    }
    void *sources = rc_staging_take_front(staging, (end - first) * row_bytes);
    memcpy(sources, rows + first * row_bytes, (end - first) * row_bytes);
    for (int32_t i = 0; i < samples; i++) {
        tracks[i] = (rc_track){.rows = rc_staging_on_device(staging, sources),
                               .picks = rc_staging_on_device(staging, own + (size_t)i * steps),
                               .dtype = (uint8_t)m->row.dtype,
                               .interp = m->kinds ? rc_staged_interp(course->stream.interp)
                                                  : course->stream.interp};
        plan[i] = (rc_sample){.slot = rc_staging_on_device(staging, slot),
                              .tracks = rc_staging_on_device(staging, &tracks[i]),
                              .place = i};
    }
    const rc_backend *device = engine->device.backend;
    const rc_backend_ops *ops = device->ops;
    char *result = slot + m->output.offset;
    rc_kernel kernel = engine->kernel == RC_KERNEL_AUTO ? RC_KERNEL_OPTIMIZED : engine->kernel;
    bool ok =
        (!device->is_gpu || ops->copy(staging->queue, rc_staging_on_device(staging, plan), plan,
                                      staging->front - m->slot_bytes, error)) &&
        ops->gather(staging->queue, m->gatherer,
                    (rc_plan){rc_staging_on_device(staging, plan), samples}, kernel, error) &&
        (!device->is_gpu || ops->copy(staging->queue, result, rc_staging_on_device(staging, result),
                                      count * row_bytes, error));
    ok = ops->wait(staging->queue, NULL, ok ? error : NULL) && ok;
    if (ok)
        memcpy(out, result, count * row_bytes);
    return ok;
}

static bool fit_station(rc_engine *engine, rc_staging *staging, const mixture *m, rc_error *error) {
    size_t needed = (size_t)m->samples * sample_bytes(m) + (size_t)8 * ALIGNMENT;
    if (staging->bytes >= needed)
        return true;
    rc_staging_close(staging);
    size_t usual = (size_t)STATION_BYTES * 5 / 4;
    bool ok = rc_staging_open(staging, engine, needed > usual ? needed : usual, error);
    if (!ok)
        rc_staging_close(staging);
    return ok;
}

bool rc_blenders_run(rc_blenders *blenders, const rc_course *course, const void *rows,
                     const rc_pick *picks, int32_t count, void *out, rc_error *error) {
    pthread_mutex_lock(&blenders->lock);
    const mixture *m = find_mixture(blenders, course, error);
    station *s = m ? take_station(blenders) : NULL;
    pthread_mutex_unlock(&blenders->lock);
    if (!m)
        return false;
    bool ok = fit_station(blenders->engine, &s->staging, m, error);
    int32_t most = m->samples * m->output.step_count;
    for (int64_t done = 0; ok && done < count; done += most)
        ok = launch(blenders->engine, &s->staging, m, course, rows, picks + done,
                    count - done < most ? (int32_t)(count - done) : most,
                    (char *)out + done * rc_row_bytes(&m->row), error);
    pthread_mutex_lock(&blenders->lock);
    s->taken = false;
    pthread_cond_signal(&blenders->freed);
    pthread_mutex_unlock(&blenders->lock);
    return ok;
}
