#include "daemon/statistics/block.h"

#include "daemon/transforms/spans.h"
#include "kernels/cpu/stages.h"

#include <sys/param.h>

static bool is_relative(const rc_transform_plan *plan) {
    return plan->output->stages.relative_count > 0;
}

static const rc_stream *stream_of(const rc_value_block *block, int32_t part) {
    return &block->episode->streams[rc_output_stream(block->plan->output, part)];
}

static bool has_windows(const rc_value_block *block) {
    return is_relative(block->plan) || rc_stream_has_spans(stream_of(block, block->part));
}

static bool has_part(const rc_value_block *block, int32_t part) {
    return is_relative(block->plan) || part == block->part;
}

int32_t rc_value_block_count(const rc_transform_plan *plan) {
    return is_relative(plan) ? 1 : plan->output->from_count;
}

bool rc_transform_plan_measures_windows(const rc_transform_plan *plan) {
    for (int32_t part = 0; part < rc_value_block_count(plan); part++)
        if (has_windows(&(rc_value_block){.plan = plan, .episode = plan->example, .part = part}))
            return true;
    return false;
}

rc_value_block rc_value_block_whole(const rc_transform_plan *plan, const rc_episode *episode,
                                    int32_t part) {
    const rc_program *program = &plan->program;
    rc_value_block block = {.plan = plan, .episode = episode, .part = part, .depth = plan->lines};
    bool windows = has_windows(&block);
    block.count = windows ? episode->samples : stream_of(&block, part)->timeline.clock.count;
    block.depth *= windows ? plan->output->step_count : 1;
    for (const rc_column_op *op = program->ops; op < program->ops + program->op_count; op++) {
        block.first_column += op->own.part < part ? rc_column_op_columns(program, op) : 0;
        block.columns += has_part(&block, op->own.part) ? rc_column_op_columns(program, op) : 0;
    }
    return block;
}

static rc_sheet sheet_of(const rc_value_block *block) {
    int64_t length = block->count * block->depth;
    return (rc_sheet){.memory = block->values,
                      .dtype = RC_FLOAT64,
                      .first = -block->first_column * length,
                      .step_stride = block->plan->lines,
                      .line_stride = 1,
                      .column_stride = length};
}

static bool read_rows(rc_store *store, const rc_stream *stream, rc_rows rows, rc_arena *scratch,
                      void **memory, rc_error *error) {
    *memory = rc_arena_array(scratch, (size_t)rows.count, rc_row_bytes(&stream->view.row));
    return *memory ? rc_stream_read(store, stream, rows, *memory, error) : rc_fail_memory(error);
}

static void write_ops(const rc_value_block *block, const rc_window *window, rc_sheet sheet) {
    const rc_program *program = window->program;
    for (int32_t first = 0, end = 0; first < program->op_count; first = ++end) {
        while (end < program->op_count && has_part(block, program->ops[end].own.part))
            end++;
        rc_cpu_write_column_ops(window, first, end - first, sheet);
    }
}

/* The rows are taken as one row of many lines. */
static bool fill_rows(rc_store *store, const rc_value_block *block, rc_window window,
                      rc_arena *scratch, rc_error *error) {
    const rc_stream *stream = stream_of(block, block->part);
    void *rows;
    if (!read_rows(store, stream, (rc_rows){NULL, block->first, block->count}, scratch, &rows,
                   error))
        return false;
    rc_reading readings[RC_MAX_STAGED_PARTS];
    window.readings.parts = readings;
    window.step_count = 1;
    window.lines *= block->count;
    readings[block->part] =
        rc_reading_of(rows, stream->view.row.dtype, window.lines,
                      window.program->part_columns[block->part], (rc_pick){0}, false);
    write_ops(block, &window, sheet_of(block));
    return true;
}

/* One part's picks for all of a block's windows, and the rows that they lead to. */
typedef struct picked {
    rc_pick *picks;     /* [sample][step] */
    rc_row_span *spans; /* likewise, or NULL */
    int32_t steps;
    void *rows;
} picked;

static bool pick_part(rc_store *store, const rc_value_block *block, int32_t part, rc_arena *scratch,
                      picked *out, rc_error *error) {
    const rc_output_spec *output = block->plan->output;
    const rc_stream *stream = stream_of(block, part);
    const rc_clock *anchors = &block->episode->anchors.clock;
    bool base = part >= output->from_count, has_spans = rc_stream_has_spans(stream);
    out->steps = base ? 1 : output->step_count;
    size_t count = (size_t)block->count * out->steps, at = 0;
    out->picks = rc_arena_array(scratch, count, sizeof *out->picks);
    out->spans = has_spans ? rc_arena_array(scratch, count, sizeof *out->spans) : NULL;
    if (!out->picks || (has_spans && !out->spans))
        return rc_fail_memory(error);
    rc_track track = rc_staged_track(stream);
    int32_t first = INT32_MAX, end = 0;
    for (int32_t sample = block->first; sample < block->first + block->count; sample++) {
        int32_t anchor = rc_episode_sample_anchor(block->episode, sample);
        for (int32_t i = 0; i < out->steps; i++, at++) {
            int32_t step = base ? 0 : output->steps[i];
            rc_pick pick = out->picks[at] = rc_stream_mark_padding(
                stream, rc_pick_at(&track, rc_target_of(anchors, anchor, step, output->hz)));
            if (has_spans)
                out->spans[at] =
                    rc_stream_span(stream, rc_tick_of(anchors, anchor, step, output->hz), pick);
            rc_rows rows = rc_span_rows(pick, has_spans ? &out->spans[at] : NULL);
            first = MIN(first, rows.first);
            end = MAX(end, rows.first + rows.count);
        }
    }
    for (size_t i = 0; i < count; i++)
        out->picks[i].row -= first;
    return read_rows(store, stream, (rc_rows){NULL, first, end - first}, scratch, &out->rows,
                     error);
}

static bool fill_windows(rc_store *store, const rc_value_block *block, rc_window window,
                         rc_arena *scratch, rc_error *error) {
    const rc_output_spec *output = block->plan->output;
    int32_t parts = rc_output_part_count(output), own = output->from_count;
    size_t own_readings = (size_t)own * output->step_count, count = own_readings + parts - own;
    picked *all = rc_arena_array(scratch, (size_t)parts, sizeof *all);
    rc_reading *readings = rc_arena_array(scratch, count, sizeof *readings);
    rc_row_span *spans = rc_arena_array(scratch, count, sizeof *spans);
    if (!all || !readings || !spans)
        return rc_fail_memory(error);
    for (int32_t part = 0; part < parts; part++)
        if (has_part(block, part) && !pick_part(store, block, part, scratch, &all[part], error))
            return false;
    window.readings = (rc_readings){readings, spans};
    window.bases = rc_readings_from(window.readings, (int64_t)own_readings);
    window.step_count = output->step_count;
    rc_sheet sheet = sheet_of(block);
    for (int64_t sample = 0; sample < block->count; sample++, sheet.first += block->depth) {
        for (int32_t part = 0; part < parts; part++) {
            const picked *from = &all[part];
            size_t position = part < own ? (size_t)part : own_readings + part - own;
            rc_dtype dtype = stream_of(block, part)->view.row.dtype;
            for (int64_t i = sample * from->steps; i < (sample + 1) * from->steps;
                 i++, position += own) {
                readings[position] = rc_reading_of(from->rows, dtype, window.lines,
                                                   window.program->part_columns[part],
                                                   from->picks[i], output->pad_zero);
                if (from->spans)
                    spans[position] = from->spans[i];
            }
        }
        write_ops(block, &window, sheet);
    }
    return true;
}

bool rc_value_block_fill(rc_store *store, rc_row_writer *write_row, const rc_value_block *block,
                         rc_error *error) {
    const rc_transform_plan *plan = block->plan;
    rc_program unscaled = plan->program;
    unscaled.scales = NULL;
    rc_window window = {.program = &unscaled,
                        .part_count = plan->output->from_count,
                        .lines = plan->lines,
                        .write_row = write_row};
    rc_arena scratch = {0};
    bool ok =
        (has_windows(block) ? fill_windows : fill_rows)(store, block, window, &scratch, error);
    rc_arena_free(&scratch);
    return ok;
}

const char *rc_value_block_locate(const rc_value_block *block, int64_t index, rc_arena *arena) {
    const rc_episode *episode = block->episode;
    int32_t at = block->first + (int32_t)(index / block->depth);
    if (has_windows(block))
        return rc_arena_format(arena, "%s: %s, the window of frame %d", episode->file->path,
                               episode->name,
                               rc_episode_frame(episode, rc_episode_sample_anchor(episode, at)));
    const rc_stream *stream = stream_of(block, block->part);
    const rc_array *array = &stream->view.array;
    return rc_arena_format(arena, "%s: %s, row %d", array->file->path, array->path,
                           array->first_row + rc_timeline_row(&stream->timeline, at));
}
