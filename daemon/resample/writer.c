#include "daemon/resample/writer.h"

#include "daemon/resample/block.h"

#include <stdlib.h>

enum { BLOCK_BYTES = 4 << 20, LARGEST_SLAB = 96 << 20, MOST_ROWS = 1 << 16 };

/* Rows of variable length have no size to go by; a frame may take a megabyte. */
enum { MOST_VARIABLE_ROWS = 64 };

/* The chunk at each end of a block of columns is inflated twice, so a block has several. */
enum { LEAST_SLABS = 16 };

static bool only_takes_rows(const rc_output_dataset *output) {
    bool only = !output->is_across && !output->is_mask;
    for (size_t i = 0; only && i < output->segment_count; i++) {
        const rc_segment *segment = &output->segments[i];
        only = segment->track_count == 1 && segment->stamp_column_count == 0 &&
               !segment->tracks->is_counter &&
               rc_chunks_are_alike(output->array, &segment->tracks->stream.view.array);
    }
    return only;
}

static int64_t clamp(int64_t value, int64_t least, int64_t most) {
    return value > most ? (most > least ? most : least) : value < least ? least : value;
}

static void cut_into_blocks(rc_dataset_writer *writer) {
    const rc_sink *sink = &writer->sink;
    int64_t most_slabs = (sink->is_variable ? MOST_VARIABLE_ROWS : MOST_ROWS) / sink->slab_rows;
    int64_t all_slabs = ((int64_t)sink->rows + sink->slab_rows - 1) / sink->slab_rows;
    int64_t slabs = all_slabs;
    writer->block_columns = 1;
    if (writer->by_columns) {
        int64_t chunks = BLOCK_BYTES / (int64_t)rc_sink_chunk_bytes(sink);
        slabs =
            clamp(chunks > LEAST_SLABS ? chunks : LEAST_SLABS, 1, clamp(all_slabs, 1, most_slabs));
        writer->block_columns = clamp(chunks / slabs, 1, rc_sink_columns(sink));
    } else if (!writer->output->is_across) {
        slabs =
            clamp(BLOCK_BYTES / (int64_t)(sink->row_bytes * sink->slab_rows + 1), 1, most_slabs);
    }
    writer->block_rows = (int32_t)clamp(slabs * sink->slab_rows, 1, INT32_MAX);
}

bool rc_dataset_writer_open(rc_dataset_writer *writer, const rc_output_dataset *output,
                            const rc_output_file *out, rc_arena *arena, rc_error *error) {
    *writer = (rc_dataset_writer){.output = output};
    if (output->is_new)
        return rc_sink_open_bools(&writer->sink, out, output->array->object, output->length, error);
    return rc_sink_open(&writer->sink, out, output->array, output->is_across, output->length,
                        only_takes_rows(output) ? SIZE_MAX : LARGEST_SLAB, arena, error);
}

static int64_t column_groups(const rc_dataset_writer *writer) {
    return writer->by_columns ? (rc_sink_columns(&writer->sink) - 1) / writer->block_columns + 1
                              : 1;
}

static bool copy_columns(rc_job *job, const rc_dataset_writer *writer, int64_t group, int32_t first,
                         int32_t count, rc_error *error) {
    rc_origin *origins = malloc((size_t)count * sizeof *origins);
    if (!origins)
        return rc_fail_memory(error);
    const rc_segment *segment = rc_output_segment(writer->output, first);
    for (int32_t i = 0; i < count; i++) {
        segment += first + i == segment->first_row + segment->rows;
        int32_t tick = first + i - segment->first_row + segment->first_tick;
        origins[i] = (rc_origin){&segment->tracks->stream.view.array,
                                 rc_output_track_choose(segment->tracks, tick).before};
    }
    const rc_sink *sink = &writer->sink;
    int64_t column = group * writer->block_columns;
    /* A chunk on each side, both inflated and not, and one on its way to the disk. */
    size_t memory = 5 * rc_sink_chunk_bytes(sink);
    rc_job_take_memory(job, memory);
    bool ok = rc_sink_copy_columns(sink, column,
                                   clamp(column + writer->block_columns, 1, rc_sink_columns(sink)),
                                   first, count, origins, error);
    rc_job_return_memory(job, memory);
    free(origins);
    return ok;
}

typedef struct block_tasks {
    rc_job *job;
    const rc_dataset_writer *writers;
    uint64_t weight; /* of one task */
} block_tasks;

static bool do_task(void *context, int64_t task, rc_error *error) {
    const block_tasks *w = context;
    const rc_dataset_writer *writer = w->writers;
    while (task >= writer->end_task)
        writer++;
    int64_t own = task - (writer == w->writers ? 0 : writer[-1].end_task);
    int32_t first = writer->written + (int32_t)(own / column_groups(writer) * writer->block_rows);
    int32_t count = (int32_t)clamp(writer->end_row - first, 1, writer->block_rows);
    bool ok = rc_job_goes_on(w->job, error) &&
              (writer->by_columns
                   ? copy_columns(w->job, writer, own % column_groups(writer), first, count, error)
                   : rc_block_write(w->job, writer->output, &writer->sink, first, count, error));
    w->job->progress->done += w->weight;
    return ok;
}

bool rc_dataset_writers_run(rc_job *job, rc_dataset_writer *writers, size_t count, uint64_t weight,
                            rc_error *error) {
    int64_t tasks = 0;
    for (rc_dataset_writer *f = writers; f < writers + count; f++) {
        int32_t planned = !f->output->is_across ? f->output->length : f->sink.rows;
        f->end_row = planned == f->sink.rows ? planned : planned - planned % f->sink.slab_rows;
        f->end_row = f->end_row > f->written ? f->end_row : f->written;
        f->by_columns = only_takes_rows(f->output);
        cut_into_blocks(f);
        int64_t blocks =
            f->sink.row_bytes
                ? ((int64_t)f->end_row - f->written + f->block_rows - 1) / f->block_rows
                : 0;
        f->end_task = tasks += blocks * column_groups(f);
    }
    block_tasks w = {job, writers, tasks ? weight / (uint64_t)tasks : 0};
    bool ok = rc_pool_try(job->engine->pool, (int32_t)tasks, do_task, &w, NULL, error);
    for (rc_dataset_writer *f = writers; f < writers + count; f++)
        f->written = f->end_row;
    return ok;
}
