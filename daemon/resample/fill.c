#include "daemon/resample/fill.h"

#include <stdlib.h>

enum { BLOCK_BYTES = 4 << 20, LARGEST_SLAB = 96 << 20, MOST_ROWS = 1 << 16 };

/* Rows of variable length have no size to go by; a frame may take a megabyte. */
enum { MOST_VARIABLE_ROWS = 64 };

/* The chunk at each end of a block of columns is inflated twice, so a block has several. */
enum { LEAST_SLABS = 16 };

const rc_section *rc_series_section(const rc_series *series, int32_t row) {
    const rc_section *section = series->sections;
    for (size_t span = series->section_count; span > 1; span -= span / 2)
        section += section[span / 2].first_row <= row ? span / 2 : 0;
    return section;
}

static bool only_takes_rows(const rc_series *series) {
    bool only = !series->is_across && !series->is_marks;
    for (size_t i = 0; only && i < series->section_count; i++) {
        const rc_section *section = &series->sections[i];
        only = section->course_count == 1 && section->restamp_count == 0 &&
               !section->courses->is_counter &&
               rc_chunks_are_alike(series->array, &section->courses->stream.view.array);
    }
    return only;
}

static int64_t clamp(int64_t value, int64_t least, int64_t most) {
    return value > most ? (most > least ? most : least) : value < least ? least : value;
}

static void cut_into_blocks(rc_filling *filling) {
    const rc_sink *sink = &filling->sink;
    int64_t most_slabs = (sink->is_variable ? MOST_VARIABLE_ROWS : MOST_ROWS) / sink->slab_rows;
    int64_t all_slabs = ((int64_t)sink->rows + sink->slab_rows - 1) / sink->slab_rows;
    int64_t slabs = all_slabs;
    filling->block_columns = 1;
    if (filling->by_columns) {
        int64_t chunks = BLOCK_BYTES / (int64_t)rc_sink_chunk_bytes(sink);
        slabs =
            clamp(chunks > LEAST_SLABS ? chunks : LEAST_SLABS, 1, clamp(all_slabs, 1, most_slabs));
        filling->block_columns = clamp(chunks / slabs, 1, rc_sink_columns(sink));
    } else if (!filling->series->is_across) {
        slabs =
            clamp(BLOCK_BYTES / (int64_t)(sink->row_bytes * sink->slab_rows + 1), 1, most_slabs);
    }
    filling->block_rows = (int32_t)clamp(slabs * sink->slab_rows, 1, INT32_MAX);
}

bool rc_filling_open(rc_filling *filling, const rc_series *series, const rc_output_file *replica,
                     rc_arena *arena, rc_error *error) {
    *filling = (rc_filling){.series = series};
    if (series->is_new)
        return rc_sink_open_bools(&filling->sink, replica, series->array->object, series->length,
                                  error);
    return rc_sink_open(&filling->sink, replica, series->array, series->is_across, series->length,
                        only_takes_rows(series) ? SIZE_MAX : LARGEST_SLAB, arena, error);
}

static int64_t column_groups(const rc_filling *filling) {
    return filling->by_columns ? (rc_sink_columns(&filling->sink) - 1) / filling->block_columns + 1
                               : 1;
}

static bool copy_columns(rc_run *run, const rc_filling *filling, int64_t group, int32_t first,
                         int32_t count, rc_error *error) {
    rc_origin *origins = malloc((size_t)count * sizeof *origins);
    if (!origins)
        return rc_fail_memory(error);
    const rc_section *section = rc_series_section(filling->series, first);
    for (int32_t i = 0; i < count; i++) {
        section += first + i == section->first_row + section->rows;
        int32_t tick = first + i - section->first_row + section->first_tick;
        origins[i] = (rc_origin){&section->courses->stream.view.array,
                                 rc_output_track_choose(section->courses, tick).before};
    }
    const rc_sink *sink = &filling->sink;
    int64_t column = group * filling->block_columns;
    /* A chunk on each side, both inflated and not, and one on its way to the disk. */
    size_t memory = 5 * rc_sink_chunk_bytes(sink);
    rc_run_take_memory(run, memory);
    bool ok = rc_sink_copy_columns(sink, column,
                                   clamp(column + filling->block_columns, 1, rc_sink_columns(sink)),
                                   first, count, origins, error);
    rc_run_return_memory(run, memory);
    free(origins);
    return ok;
}

typedef struct work {
    rc_run *run;
    const rc_filling *fillings;
    uint64_t weight; /* of one task */
} work;

static bool do_task(void *context, int64_t task, rc_error *error) {
    const work *w = context;
    const rc_filling *filling = w->fillings;
    while (task >= filling->end_task)
        filling++;
    int64_t own = task - (filling == w->fillings ? 0 : filling[-1].end_task);
    int32_t first =
        filling->written + (int32_t)(own / column_groups(filling) * filling->block_rows);
    int32_t count = (int32_t)clamp(filling->end_row - first, 1, filling->block_rows);
    bool ok = rc_run_goes_on(w->run, error) &&
              (filling->by_columns ? copy_columns(w->run, filling, own % column_groups(filling),
                                                  first, count, error)
                                   : rc_block_write(w->run, filling, first, count, error));
    w->run->conversion->progress->done += w->weight;
    return ok;
}

bool rc_fill_all(rc_run *run, rc_filling *fillings, size_t count, uint64_t weight,
                 rc_error *error) {
    int64_t tasks = 0;
    for (rc_filling *f = fillings; f < fillings + count; f++) {
        int32_t planned = !f->series->is_across ? f->series->length : f->sink.rows;
        f->end_row = planned == f->sink.rows ? planned : planned - planned % f->sink.slab_rows;
        f->end_row = f->end_row > f->written ? f->end_row : f->written;
        f->by_columns = only_takes_rows(f->series);
        cut_into_blocks(f);
        int64_t blocks =
            f->sink.row_bytes
                ? ((int64_t)f->end_row - f->written + f->block_rows - 1) / f->block_rows
                : 0;
        f->end_task = tasks += blocks * column_groups(f);
    }
    work w = {run, fillings, tasks ? weight / (uint64_t)tasks : 0};
    bool ok = rc_pool_try(run->conversion->engine->pool, (int32_t)tasks, do_task, &w, NULL, error);
    for (rc_filling *f = fillings; f < fillings + count; f++)
        f->written = f->end_row;
    return ok;
}
