#include "kernels/gather.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/stages.h"

enum { GROUP = 32 };
enum { MOST_READINGS = 2 * RC_MAX_STAGED_PARTS, MOST_SPANS = 2 * RC_MAX_PARTS_WITH_SPANS };

/* A staged element takes about as long as this many bytes of a plain output. */
enum { STAGED_ELEMENT_AS_BYTES = 32 };

typedef struct gathering {
    const rc_recipe *recipe;
    const rc_sample *samples;
    rc_row_writer *write_row;
    int64_t targets_per_sample; /* the steps of all outputs */
} gathering;

static void write_part(const gathering *work, const rc_output *output, const rc_part *part,
                       const rc_track *track, rc_pick pick, char *out) {
    rc_blend blend = rc_gather_blend(output, part, track, pick);
    const char *a = blend.a, *b = blend.b;
    int64_t from_size = rc_element_size(blend.from), to_size = rc_element_size(blend.to);
    bool blank = rc_pick_is_blank(pick, output->pad_zero);
    /* A part that is alone in its output is one stretch, whatever its last axis. */
    int32_t run = part->run == output->run ? part->width : part->run;
    for (int64_t i = 0, place = 0; i < part->width; i += run, place += output->run) {
        if (blank) {
            memset(out + place * to_size, 0, (size_t)(run * to_size));
            continue;
        }
        blend.a = a + i * from_size;
        blend.b = blend.weight != 0 ? b + i * from_size : NULL;
        work->write_row(&blend, run, out + place * to_size);
    }
}

/* Where `time` would be if the stamps were evenly spaced, a little early. */
static int32_t guess_row(const rc_clock *clock, double time) {
    double first = clock->stamps[0], last = clock->stamps[clock->count - 1];
    if (!(time > first && time < last))
        return 0;
    int32_t row = (int32_t)((time - first) / (last - first) * (clock->count - 1));
    return row > 0 ? row - 1 : 0;
}

/* rc_clock_row(), without the cache misses of its search where the row is at or just after `hint`.
 * That is the row of the step before, or -1. */
static int32_t row_from(const rc_clock *clock, double time, int32_t hint) {
    enum { REACH = 4 };
    if (!clock->stamps)
        return rc_clock_row(clock, time);
    hint = hint < 0 ? guess_row(clock, time) : hint;
    if (hint >= clock->count - REACH || clock->stamps[hint] > time ||
        clock->stamps[hint + REACH] <= time)
        return rc_clock_row(clock, time);
    int32_t row = hint;
    for (int i = 1; i < REACH; i++)
        row += clock->stamps[hint + i] <= time;
    return row;
}

static void pick_steps(const gathering *work, const rc_sample *sample, const rc_output *output,
                       const rc_track *track, int32_t first, int32_t count, rc_pick *picks) {
    if (track->picks) {
        memcpy(picks, track->picks + first, count * sizeof *picks);
        return;
    }
    for (int32_t i = 0, row = -1; i < count; i++) {
        rc_target target = rc_gather_target(work->recipe, output, sample, first + i);
        row = row_from(&track->clock, target.time, row);
        picks[i] = rc_pick_near(track, target, row);
    }
}

/* Picks up to GROUP steps before it reads a row, so that their cache misses overlap. */
static void write_steps(const gathering *work, const rc_sample *sample, const rc_output *output,
                        int32_t first, int32_t count) {
    bool padding[GROUP] = {false};
    for (int32_t p = output->first_part; p < output->first_part + output->part_count; p++) {
        const rc_part *part = &work->recipe->parts[p];
        const rc_track *track = &sample->tracks[p];
        rc_pick picks[GROUP];
        pick_steps(work, sample, output, track, first, count, picks);
        for (int32_t i = 0; i < count; i++) {
            padding[i] |= rc_pick_is_padding(picks[i]);
            __builtin_prefetch(rc_gather_blend(output, part, track, picks[i]).a);
        }
        for (int32_t i = 0; i < count; i++)
            write_part(work, output, part, track, picks[i],
                       rc_gather_address(output, part, sample, first + i));
    }
    for (int32_t i = 0; i < count; i++)
        rc_gather_write_mask(output, sample, first + i, padding[i]);
}

/* A window's readings: the bases', the own parts' a step earlier, and then each step's. */
typedef struct window_memory {
    rc_reading readings[MOST_READINGS];
    rc_row_span spans[MOST_SPANS];
} window_memory;

static void read_steps(const gathering *work, const rc_sample *sample, const rc_output *output,
                       int32_t first, int32_t count, window_memory *memory, int32_t place) {
    const rc_program *program = rc_gather_program(work->recipe, output, sample);
    for (int32_t p = 0; p < output->part_count; p++) {
        const rc_track *track = &sample->tracks[output->first_part + p];
        rc_pick picks[GROUP];
        pick_steps(work, sample, output, track, first, count, picks);
        for (int32_t i = 0, at = place + p; i < count; i++, at += output->part_count) {
            memory->readings[at] = rc_gather_reading(output, program, p, track, picks[i]);
            __builtin_prefetch(memory->readings[at].row);
            if (output->has_spans)
                memory->spans[at] =
                    rc_gather_span(work->recipe, output, sample, track, first + i, picks[i]);
        }
    }
}

/* Returns whether one of them is padding. */
static bool read_bases(const gathering *work, const rc_sample *sample, const rc_output *output,
                       window_memory *memory) {
    const rc_program *program = rc_gather_program(work->recipe, output, sample);
    bool padding = false;
    for (int32_t b = 0, part = output->part_count; b < output->base_count; b++, part++) {
        const rc_track *track = &sample->tracks[output->first_part + part];
        rc_pick pick = rc_gather_base_pick(sample, track);
        memory->readings[b] = rc_gather_reading(output, program, part, track, pick);
        if (output->has_spans)
            memory->spans[b] = rc_gather_span(work->recipe, output, sample, track, -1, pick);
        padding |= rc_pick_is_padding(pick);
    }
    return padding;
}

static void finish_staged_row(const rc_sample *sample, const rc_output *output,
                              const rc_program *program, int32_t step, const rc_reading *readings,
                              bool padding) {
    char *row = rc_gather_row(output, sample, step);
    int64_t size = rc_element_size(output->dtype), zeros = output->run - program->columns;
    for (int64_t at = program->columns; zeros > 0 && at < output->width; at += output->run)
        memset(row + at * size, 0, (size_t)(zeros * size));
    for (int32_t p = 0; p < output->part_count; p++)
        padding |= readings[p].padding;
    rc_gather_write_mask(output, sample, step, padding);
}

/* As write_steps, but it may write fewer, and returns how many. */
static int32_t write_staged_steps(const gathering *work, const rc_sample *sample,
                                  const rc_output *output, int32_t first, int32_t count) {
    window_memory memory;
    int32_t parts = output->part_count, before = output->base_count, own = before + parts;
    int32_t room = ((output->has_spans ? MOST_SPANS : MOST_READINGS) - own) / parts;
    rc_readings all = {memory.readings, output->has_spans ? memory.spans : NULL};
    const rc_program *program = rc_gather_program(work->recipe, output, sample);
    rc_window window = {.program = program,
                        .readings = rc_readings_from(all, own),
                        .bases = all,
                        .step_count = count < room ? count : room,
                        .part_count = parts,
                        .lines = output->width / output->run,
                        .write_row = work->write_row};
    bool base_is_padding = read_bases(work, sample, output, &memory);
    if (output->has_delta && first > 0) {
        window.before = rc_readings_from(all, before);
        read_steps(work, sample, output, first - 1, 1, &memory, before);
    }
    read_steps(work, sample, output, first, window.step_count, &memory, own);
    rc_sheet sheet = {
        rc_gather_row(output, sample, first), output->dtype, 0, output->width, output->run, 1};
    rc_cpu_write_column_ops(&window, 0, program->op_count, sheet);
    for (int32_t i = 0; i < window.step_count; i++, own += parts)
        finish_staged_row(sample, output, program, first + i, &memory.readings[own],
                          base_is_padding);
    return window.step_count;
}

static void gather_targets(void *context, int64_t begin, int64_t end) {
    const gathering *work = context;
    const rc_sample *sample = work->samples + begin / work->targets_per_sample;
    const rc_output *output = work->recipe->outputs;
    int64_t step = begin % work->targets_per_sample;
    for (int64_t left = end - begin, count; left > 0; left -= count, step += count) {
        while (step >= output->step_count) {
            step -= output->step_count;
            if (++output == work->recipe->outputs + work->recipe->output_count) {
                output = work->recipe->outputs;
                sample++;
            }
        }
        count = output->step_count - step < left ? output->step_count - step : left;
        count = count < GROUP ? count : GROUP;
        if (output->staged)
            count = write_staged_steps(work, sample, output, (int32_t)step, (int32_t)count);
        else
            write_steps(work, sample, output, (int32_t)step, (int32_t)count);
    }
}

void rc_cpu_gather(rc_pool *pool, rc_row_writer *write_row, const rc_recipe *recipe, rc_plan plan) {
    for (int32_t i = 0; i < plan.sample_count; i++)
        rc_gather_write_labels(recipe, &plan.samples[i]);

    gathering work = {recipe, plan.samples, write_row, 0};
    int64_t sample_bytes = 0;
    for (int32_t i = 0; i < recipe->output_count; i++) {
        const rc_output *output = &recipe->outputs[i];
        work.targets_per_sample += output->step_count;
        sample_bytes += (int64_t)output->step_count * output->width *
                        (output->staged ? STAGED_ELEMENT_AS_BYTES : rc_element_size(output->dtype));
    }
    if (work.targets_per_sample > 0)
        rc_pool_run(pool, plan.sample_count * work.targets_per_sample,
                    rc_cpu_grain(sample_bytes / work.targets_per_sample), gather_targets, &work);
}
