/* The values come in waves of blocks. Threads first share out a wave's blocks, to make them, and
 * then its columns, to count them. */
#include "daemon/statistics/pass.h"

#include "daemon/base/text.h"
#include "daemon/statistics/accumulator.h"
#include "daemon/statistics/block.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum { BLOCK_VALUES = 1 << 17, WAVE_VALUES = 1 << 22, WAVE_BLOCKS = 4096 };
enum { MOST_FRAME_TAIL_BYTES = 8 << 20 };

typedef struct counting {
    rc_statistics_tools tools;
    const rc_statistics_pass *pass;
    rc_row_writer *write_row;
    int32_t length; /* of the lists, and so of the next two */
    rc_accumulator *accumulators;
    rc_histogram *histograms; /* or NULL */
    double *wave;
    int64_t wave_room, wave_used;
    rc_value_block *blocks;
    bool *failed; /* for each block */
    int32_t block_count;
    const char **infinities, **nans; /* as in rc_findings */
    rc_arena *arena;                 /* of the findings */
    rc_arena scratch;
} counting;

static void fill_blocks(void *context, int64_t begin, int64_t end) {
    counting *s = context;
    rc_error error;
    for (int64_t i = begin; i < end; i++)
        s->failed[i] = !rc_value_block_fill(s->tools.store, s->write_row, &s->blocks[i], &error);
}

/* A column's or a channel's values in a block: `length` from each `stride` between the bounds. */
typedef struct runs {
    int64_t first, end, length, stride;
} runs;

static runs runs_of(const counting *s, const rc_value_block *block, int64_t column) {
    rc_channels channels = s->pass->channels;
    int64_t length = block->count * block->depth, all = length * block->columns;
    int64_t plane = channels.count > 1 ? channels.plane_lines : all;
    if (channels.image)
        return (runs){column * plane, all, plane, plane * channels.count};
    column -= block->first_column;
    return column < 0 ? (runs){0} : (runs){column * length, all, length, all};
}

static void count_columns(void *context, int64_t begin, int64_t end) {
    counting *s = context;
    for (int64_t column = begin; column < end; column++) {
        rc_accumulator accumulator =
            s->accumulators[column]; /* apart from its neighbours' cache lines */
        for (const rc_value_block *block = s->blocks; block < s->blocks + s->block_count; block++)
            for (runs r = runs_of(s, block, column); r.first < r.end; r.first += r.stride)
                rc_accumulator_add(&accumulator, block->values + r.first, r.length);
        s->accumulators[column] = accumulator;
    }
}

static const char *find_first(const counting *s, int32_t column, int class) {
    for (const rc_value_block *block = s->blocks; block < s->blocks + s->block_count; block++) {
        int64_t length = block->count * block->depth, first = length;
        for (runs r = runs_of(s, block, column); r.first < r.end; r.first += r.stride)
            for (int64_t i = r.first; i < r.first + r.length; i++)
                if (fpclassify(block->values[i]) == class && i % length < first)
                    first = i % length;
        if (first < length)
            return rc_value_block_locate(block, first, s->arena);
    }
    return NULL;
}

/* For a column that has such a value by the end of this wave. */
static bool note_first(counting *s, int32_t column, int class, const char ***locations) {
    if (!*locations)
        *locations = rc_arena_array(s->arena, (size_t)s->length, sizeof(char *));
    if (*locations && !(*locations)[column])
        (*locations)[column] = find_first(s, column, class);
    return *locations && (*locations)[column];
}

static bool check_accumulators(counting *s, rc_error *error) {
    for (int32_t column = 0; column < s->length; column++) {
        const rc_accumulator *accumulator = &s->accumulators[column];
        if ((accumulator->histogram && accumulator->histogram->is_out_of_memory) ||
            ((accumulator->min == -INFINITY || accumulator->max == INFINITY) &&
             !note_first(s, column, FP_INFINITE, &s->infinities)) ||
            (accumulator->nans > 0 && !note_first(s, column, FP_NAN, &s->nans)))
            return rc_fail_memory(error);
    }
    return true;
}

static bool run_wave(counting *s, rc_error *error) {
    rc_pool *pool = s->tools.pool;
    if (s->tools.progress->cancelled)
        return rc_fail(error, RC_INTERRUPTED, "the statistics were cancelled");
    rc_pool_run(pool, s->block_count, 1, fill_blocks, s);
    /* Once more and in order, so that the fault that is reported is the first. */
    for (int32_t i = 0; i < s->block_count; i++)
        if (s->failed[i] &&
            !rc_value_block_fill(s->tools.store, s->write_row, &s->blocks[i], error))
            return false;
    rc_pool_run(pool, s->length, s->length / 256 + 1, count_columns, s);
    bool ok = check_accumulators(s, error);
    for (int32_t i = 0; i < s->block_count; i++)
        s->tools.progress->done += (uint64_t)s->blocks[i].count;
    s->block_count = 0;
    s->wave_used = 0;
    return ok;
}

static bool add_blocks(counting *s, rc_value_block rest, rc_error *error) {
    int64_t unit = rest.columns * rest.depth, most = BLOCK_VALUES / unit + 1;
    while (rest.count > 0) {
        rc_value_block block = rest;
        block.count = (int32_t)(rest.count < most ? rest.count : most);
        if ((s->block_count == WAVE_BLOCKS || s->wave_used + block.count * unit > s->wave_room) &&
            !run_wave(s, error))
            return false;
        block.values = s->wave + s->wave_used;
        s->wave_used += block.count * unit;
        s->blocks[s->block_count++] = block;
        rest.first += block.count;
        rest.count -= block.count;
    }
    return true;
}

/* Returns the most values that a column can have, and sizes the wave and the progress. */
static int64_t size_up(counting *s) {
    const rc_index *index = s->pass->index;
    int64_t most = 0;
    s->wave_room = WAVE_VALUES;
    for (const rc_episode *e = index->episodes; e < index->episodes + index->episode_count; e++) {
        const rc_transform_plan *plan = s->pass->plans[e->item];
        int64_t longest = 0;
        for (int32_t part = 0; plan && part < rc_value_block_count(plan); part++) {
            rc_value_block whole = rc_value_block_whole(plan, e, part);
            int64_t unit = whole.columns * whole.depth, length = whole.count * whole.depth;
            longest = length > longest ? length : longest;
            s->wave_room = unit > s->wave_room ? unit : s->wave_room;
            s->tools.progress->total += (uint64_t)whole.count;
        }
        most += longest;
    }
    return most;
}

static bool prepare(counting *s, rc_error *error) {
    int64_t most = size_up(s);
    if (s->pass->channels.image)
        most = most / s->length * s->pass->columns;
    size_t columns = (size_t)s->length, room = rc_accumulator_room(most);
    bool is_binned = s->pass->is_of_frames && room * sizeof(double) > MOST_FRAME_TAIL_BYTES;
    room = is_binned ? 0 : room;
    double bytes = ((double)columns * (double)room + (double)s->wave_room) * sizeof(double);
    if (bytes > (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE) / 2)
        return rc_fail(error, RC_ERROR_RESOURCE,
                       "exact quantiles would take %s, over half of the host's memory; give the "
                       "spec a statistics file, made from a part of the data",
                       rc_size_text((uint64_t)bytes).text);
    double *tails = rc_arena_array(&s->scratch, columns * room, sizeof *tails);
    s->accumulators = rc_arena_array(&s->scratch, columns, sizeof *s->accumulators);
    s->wave = rc_arena_array(&s->scratch, (size_t)s->wave_room, sizeof *s->wave);
    s->blocks = rc_arena_array(&s->scratch, WAVE_BLOCKS, sizeof *s->blocks);
    s->failed = rc_arena_array(&s->scratch, WAVE_BLOCKS, sizeof *s->failed);
    s->histograms = is_binned ? rc_arena_array(&s->scratch, columns, sizeof *s->histograms) : NULL;
    if ((is_binned && !s->histograms) || !tails || !s->accumulators || !s->wave || !s->blocks ||
        !s->failed)
        return rc_fail_memory(error);
    for (size_t column = 0; column < columns; column++)
        if (is_binned)
            rc_accumulator_init_binned(&s->accumulators[column], &s->histograms[column]);
        else
            rc_accumulator_init(&s->accumulators[column], most, tails + column * room);
    return true;
}

static bool count_episodes(counting *s, rc_error *error) {
    const rc_index *index = s->pass->index;
    for (const rc_episode *e = index->episodes; e < index->episodes + index->episode_count; e++) {
        const rc_transform_plan *plan = s->pass->plans[e->item];
        for (int32_t part = 0; plan && part < rc_value_block_count(plan); part++)
            if (!add_blocks(s, rc_value_block_whole(plan, e, part), error))
                return false;
    }
    return run_wave(s, error);
}

/* JSON has neither NaN nor infinity, so those are null. Adding 0 turns -0 into 0. */
static json_t *list_measures(counting *s) {
    json_t *numbers = json_object();
    int failures = 0;
    for (int i = 0; i < RC_MEASURE_COUNT; i++)
        failures |= json_object_set_new(numbers, rc_measure_names[i], json_array());
    failures |= json_object_set_new(numbers, "count", json_array());
    failures |= s->nans ? json_object_set_new(numbers, RC_FIRST_NAN, json_array()) : 0;
    for (int32_t column = 0; column < s->length; column++) {
        double measures[RC_MEASURE_COUNT];
        rc_accumulator_finish(&s->accumulators[column], measures);
        for (int i = 0; i < RC_MEASURE_COUNT; i++)
            failures |= json_array_append_new(json_object_get(numbers, rc_measure_names[i]),
                                              isfinite(measures[i]) ? json_real(measures[i] + 0.0)
                                                                    : json_null());
        failures |= json_array_append_new(json_object_get(numbers, "count"),
                                          json_integer(s->accumulators[column].count));
        if (s->nans)
            failures |= json_array_append_new(json_object_get(numbers, RC_FIRST_NAN),
                                              s->nans[column] ? json_string_nocheck(s->nans[column])
                                                              : json_null());
    }
    if (!failures)
        return numbers;
    json_decref(numbers);
    return NULL;
}

bool rc_statistics_pass_run(rc_statistics_tools tools, const rc_statistics_pass *pass,
                            rc_arena *arena, rc_findings *findings, rc_error *error) {
    rc_row_writer *avx2 = rc_row_writer_avx2();
    counting s = {.tools = tools,
                  .pass = pass,
                  .write_row = avx2 ? avx2 : rc_row_write_portable,
                  .length = rc_statistics_pass_length(pass),
                  .arena = arena};
    tools.progress->done = 0;
    tools.progress->total = 0;
    bool ok = prepare(&s, error) && count_episodes(&s, error);
    *findings = (rc_findings){ok ? list_measures(&s) : NULL, s.infinities,
                              pass->channels.image != RC_IMAGE_NONE};
    for (int32_t i = 0; s.histograms && i < s.length; i++)
        rc_histogram_free(&s.histograms[i]);
    rc_arena_free(&s.scratch);
    return ok && (findings->numbers || rc_fail_memory(error));
}
