/* The values come in waves of pieces. Threads first share out a wave's pieces, to make them, and
 * then its columns, to count them. */
#include "daemon/statistics/pass.h"

#include "daemon/base/text.h"
#include "daemon/statistics/accumulator.h"
#include "daemon/statistics/block.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum { PIECE_VALUES = 1 << 17, WAVE_VALUES = 1 << 22, WAVE_PIECES = 4096 };
enum { MOST_FRAME_TAIL_BYTES = 8 << 20 };

typedef struct counting {
    rc_statistics_tools tools;
    const rc_statistics_pass *census;
    rc_row_writer *write_row;
    int32_t length; /* of the lists, and so of the next two */
    rc_accumulator *tallies;
    rc_histogram *histograms; /* or NULL */
    double *wave;
    int64_t wave_room, wave_used;
    rc_value_block *pieces;
    bool *failed; /* for each piece */
    int32_t piece_count;
    const char **infinities, **nans; /* as in rc_findings */
    rc_arena *arena;                 /* of the findings */
    rc_arena scratch;
} counting;

static void fill_pieces(void *context, int64_t begin, int64_t end) {
    counting *s = context;
    rc_error error;
    for (int64_t i = begin; i < end; i++)
        s->failed[i] = !rc_value_block_fill(s->tools.store, s->write_row, &s->pieces[i], &error);
}

/* A column's or a channel's values in a piece: `length` from each `stride` between the bounds. */
typedef struct runs {
    int64_t first, end, length, stride;
} runs;

static runs runs_of(const counting *s, const rc_value_block *piece, int64_t column) {
    rc_channels channels = s->census->channels;
    int64_t length = piece->count * piece->depth, all = length * piece->columns;
    int64_t plane = channels.count > 1 ? channels.plane_lines : all;
    if (channels.image)
        return (runs){column * plane, all, plane, plane * channels.count};
    column -= piece->first_column;
    return column < 0 ? (runs){0} : (runs){column * length, all, length, all};
}

static void count_columns(void *context, int64_t begin, int64_t end) {
    counting *s = context;
    for (int64_t column = begin; column < end; column++) {
        rc_accumulator tally = s->tallies[column]; /* apart from its neighbours' cache lines */
        for (const rc_value_block *piece = s->pieces; piece < s->pieces + s->piece_count; piece++)
            for (runs r = runs_of(s, piece, column); r.first < r.end; r.first += r.stride)
                rc_accumulator_add(&tally, piece->values + r.first, r.length);
        s->tallies[column] = tally;
    }
}

static const char *find_first(const counting *s, int32_t column, int class) {
    for (const rc_value_block *piece = s->pieces; piece < s->pieces + s->piece_count; piece++) {
        int64_t length = piece->count * piece->depth, first = length;
        for (runs r = runs_of(s, piece, column); r.first < r.end; r.first += r.stride)
            for (int64_t i = r.first; i < r.first + r.length; i++)
                if (fpclassify(piece->values[i]) == class && i % length < first)
                    first = i % length;
        if (first < length)
            return rc_value_block_place(piece, first, s->arena);
    }
    return NULL;
}

/* For a column that has such a value by the end of this wave. */
static bool note_first(counting *s, int32_t column, int class, const char ***places) {
    if (!*places)
        *places = rc_arena_array(s->arena, (size_t)s->length, sizeof(char *));
    if (*places && !(*places)[column])
        (*places)[column] = find_first(s, column, class);
    return *places && (*places)[column];
}

static bool check_tallies(counting *s, rc_error *error) {
    for (int32_t column = 0; column < s->length; column++) {
        const rc_accumulator *tally = &s->tallies[column];
        if ((tally->histogram && tally->histogram->is_out_of_memory) ||
            ((tally->min == -INFINITY || tally->max == INFINITY) &&
             !note_first(s, column, FP_INFINITE, &s->infinities)) ||
            (tally->nans > 0 && !note_first(s, column, FP_NAN, &s->nans)))
            return rc_fail_memory(error);
    }
    return true;
}

static bool run_wave(counting *s, rc_error *error) {
    rc_pool *pool = s->tools.pool;
    if (s->tools.progress->cancelled)
        return rc_fail(error, RC_INTERRUPTED, "the statistics were cancelled");
    rc_pool_run(pool, s->piece_count, 1, fill_pieces, s);
    /* Once more and in order, so that the fault that is reported is the first. */
    for (int32_t i = 0; i < s->piece_count; i++)
        if (s->failed[i] &&
            !rc_value_block_fill(s->tools.store, s->write_row, &s->pieces[i], error))
            return false;
    rc_pool_run(pool, s->length, s->length / 256 + 1, count_columns, s);
    bool ok = check_tallies(s, error);
    for (int32_t i = 0; i < s->piece_count; i++)
        s->tools.progress->done += (uint64_t)s->pieces[i].count;
    s->piece_count = 0;
    s->wave_used = 0;
    return ok;
}

static bool add_pieces(counting *s, rc_value_block rest, rc_error *error) {
    int64_t unit = rest.columns * rest.depth, most = PIECE_VALUES / unit + 1;
    while (rest.count > 0) {
        rc_value_block piece = rest;
        piece.count = (int32_t)(rest.count < most ? rest.count : most);
        if ((s->piece_count == WAVE_PIECES || s->wave_used + piece.count * unit > s->wave_room) &&
            !run_wave(s, error))
            return false;
        piece.values = s->wave + s->wave_used;
        s->wave_used += piece.count * unit;
        s->pieces[s->piece_count++] = piece;
        rest.first += piece.count;
        rest.count -= piece.count;
    }
    return true;
}

/* Returns the most values that a column can have, and sizes the wave and the progress. */
static int64_t size_up(counting *s) {
    const rc_index *index = s->census->index;
    int64_t most = 0;
    s->wave_room = WAVE_VALUES;
    for (const rc_episode *e = index->episodes; e < index->episodes + index->episode_count; e++) {
        const rc_transform_plan *design = s->census->designs[e->item];
        int64_t longest = 0;
        for (int32_t part = 0; design && part < rc_value_block_count(design); part++) {
            rc_value_block whole = rc_value_block_whole(design, e, part);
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
    if (s->census->channels.image)
        most = most / s->length * s->census->columns;
    size_t columns = (size_t)s->length, room = rc_accumulator_room(most);
    bool is_binned = s->census->is_of_frames && room * sizeof(double) > MOST_FRAME_TAIL_BYTES;
    room = is_binned ? 0 : room;
    double bytes = ((double)columns * (double)room + (double)s->wave_room) * sizeof(double);
    if (bytes > (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE) / 2)
        return rc_fail(error, RC_ERROR_RESOURCE,
                       "exact quantiles would take %s, over half of the host's memory; give the "
                       "spec a statistics file, made from a part of the data",
                       rc_size_text((uint64_t)bytes).text);
    double *tails = rc_arena_array(&s->scratch, columns * room, sizeof *tails);
    s->tallies = rc_arena_array(&s->scratch, columns, sizeof *s->tallies);
    s->wave = rc_arena_array(&s->scratch, (size_t)s->wave_room, sizeof *s->wave);
    s->pieces = rc_arena_array(&s->scratch, WAVE_PIECES, sizeof *s->pieces);
    s->failed = rc_arena_array(&s->scratch, WAVE_PIECES, sizeof *s->failed);
    s->histograms = is_binned ? rc_arena_array(&s->scratch, columns, sizeof *s->histograms) : NULL;
    if ((is_binned && !s->histograms) || !tails || !s->tallies || !s->wave || !s->pieces ||
        !s->failed)
        return rc_fail_memory(error);
    for (size_t column = 0; column < columns; column++)
        if (is_binned)
            rc_accumulator_init_binned(&s->tallies[column], &s->histograms[column]);
        else
            rc_accumulator_init(&s->tallies[column], most, tails + column * room);
    return true;
}

static bool count_episodes(counting *s, rc_error *error) {
    const rc_index *index = s->census->index;
    for (const rc_episode *e = index->episodes; e < index->episodes + index->episode_count; e++) {
        const rc_transform_plan *design = s->census->designs[e->item];
        for (int32_t part = 0; design && part < rc_value_block_count(design); part++)
            if (!add_pieces(s, rc_value_block_whole(design, e, part), error))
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
        rc_accumulator_finish(&s->tallies[column], measures);
        for (int i = 0; i < RC_MEASURE_COUNT; i++)
            failures |= json_array_append_new(json_object_get(numbers, rc_measure_names[i]),
                                              isfinite(measures[i]) ? json_real(measures[i] + 0.0)
                                                                    : json_null());
        failures |= json_array_append_new(json_object_get(numbers, "count"),
                                          json_integer(s->tallies[column].count));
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

bool rc_statistics_pass_run(rc_statistics_tools tools, const rc_statistics_pass *census,
                            rc_arena *arena, rc_findings *findings, rc_error *error) {
    rc_row_writer *avx2 = rc_row_writer_avx2();
    counting s = {.tools = tools,
                  .census = census,
                  .write_row = avx2 ? avx2 : rc_row_write_portable,
                  .length = rc_statistics_pass_length(census),
                  .arena = arena};
    tools.progress->done = 0;
    tools.progress->total = 0;
    bool ok = prepare(&s, error) && count_episodes(&s, error);
    *findings = (rc_findings){ok ? list_measures(&s) : NULL, s.infinities,
                              census->channels.image != RC_IMAGE_NONE};
    for (int32_t i = 0; s.histograms && i < s.length; i++)
        rc_histogram_free(&s.histograms[i]);
    rc_arena_free(&s.scratch);
    return ok && (findings->numbers || rc_fail_memory(error));
}
