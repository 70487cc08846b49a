/* A plan: what the gather kernel needs to turn cached rows into batches.
 *
 * The engine writes it on the host and copies it to the device whole, so each pointer inside it is
 * an address on the device. Nothing in it is checked there: the engine vouches for every index. */
#pragma once

#include "kernels/program.h"

/* The instants of a stream's rows, in seconds from its episode's origin. */
typedef struct rc_clock {
    const double *stamps; /* strictly increasing; NULL puts row i at start + i / rate */
    double start;
    double rate;
    int32_t count; /* at least 1 */
} rc_clock;

typedef enum rc_interp {
    RC_INTERP_LINEAR,
    RC_INTERP_PREVIOUS,
    RC_INTERP_NEAREST,
    RC_INTERP_MEAN,
    /* A staged output's nearest: the earlier row with a weight of 0 or 1, so that a discrete column
     * can stay on that row. */
    RC_INTERP_NEAREST_BY_WEIGHT
} rc_interp;

typedef enum rc_cover {
    RC_COVER_REAL,
    RC_COVER_GAP,    /* inside a gap longer than max_gap: padding that keeps its row */
    RC_COVER_OUTSIDE /* outside the stream's span: padding, which `pad: zero` blanks */
} rc_cover;

/* Where one target lands in a stream. */
typedef struct rc_pick {
    double weight; /* of row + 1. At 0 the result is `row` alone, and row + 1 is never read. */
    int32_t row;
    int32_t cover; /* rc_cover */
} rc_pick;

/* A macro, because with a function nvcc makes other code of the tuned gathers. */
#define rc_pick_is_padding(pick) ((pick).cover != RC_COVER_REAL)

/* Whether zeros take the place of its rows. */
RC_SHARED bool rc_pick_is_blank(rc_pick pick, bool pad_zero) {
    return pad_zero && pick.cover == RC_COVER_OUTSIDE;
}

/* The rows of one step's tick, counted from its pick's row. Zeroed, it has none. */
typedef struct rc_row_span {
    /* An increment sums `count` rows, and takes these shares of the first and of any other last. */
    int32_t first, count;
    double head, tail;
    /* A mean takes the picked row and so many before it, of which the earliest weighs `lead`. */
    int32_t earlier;
    double lead;
    double step, max_gap; /* a row that comes after a gap weighs one step */
    const double *stamps; /* at the picked row; NULL where all rows weigh the same */
} rc_row_span;

/* One stream of one episode. */
typedef struct rc_track {
    const void *rows; /* dense, aligned to 16 bytes at row 0 */
    /* If set, the host has picked, one for each step, and `clock` is unused. */
    const rc_pick *picks;
    const rc_row_span *spans; /* beside `picks`, for a track with a mean or an increment */
    rc_clock clock;
    double tolerance;
    double max_gap;  /* infinite when there is none */
    double held;     /* the seconds for which its last row stays valid */
    double step;     /* the usual one between its rows */
    bool accrues;    /* some column is an increment */
    uint8_t dtype;   /* rc_dtype of `rows`; it may differ between episodes */
    uint8_t interp;  /* rc_interp */
    int32_t program; /* in a staged output's first track: which of the output's programs applies */
} rc_track;

/* One stream's share of an output's row. Element i of the stream's row goes to
 * (i / run) * output.run + column + i % run, which joins streams along their last axis. */
typedef struct rc_part {
    int32_t width; /* elements in the stream's row, a multiple of `run` */
    int32_t run;   /* equal to `width` where the part is one stretch of the output's row */
    int32_t column;
} rc_part;

/* One tensor of the batch, [batch, step_count, width], and its mask, [batch, step_count].
 * Its type is a float type, or else the type of each of its tracks, none of them linear.
 *
 * A staged output is made by a program (program.h). Its rc_parts are unused, `run` is the length of
 * its lines, and its parts are followed by its bases: tracks that are read once, at the anchor. */
typedef struct rc_output {
    int64_t offset;      /* of the tensor in the slot, in bytes; a multiple of 256 */
    int64_t mask_offset; /* -1 without a mask. A step is padding if any part or base is. */
    double hz;           /* 0 counts steps in rows of the anchor clock */
    int32_t first_step;  /* in rc_recipe.steps */
    int32_t step_count;
    int32_t first_part; /* in rc_recipe.parts */
    int32_t part_count;
    int32_t base_count;
    int32_t first_program; /* in rc_recipe.programs */
    int32_t width;         /* the sum of its parts' widths */
    int32_t run;           /* the sum of its parts' runs */
    uint8_t dtype;         /* rc_dtype */
    bool pad_zero;
    bool staged;
    bool has_delta; /* some column op is RC_RELATIVE_DELTA */
    bool has_spans; /* it is staged, and some track may have a mean or an increment */
} rc_output;

typedef struct rc_sample {
    char *slot;             /* its batch's memory, aligned to 256 bytes */
    const rc_track *tracks; /* one for each of rc_recipe.parts; samples may share them */
    rc_clock anchors;       /* unused, like `anchor`, where the host has picked */
    int32_t anchor;         /* a row of `anchors` */
    int32_t batch_index;
    /* Copied to the batch as they are. */
    int64_t episode_index;
    int64_t frame_index;
    double timestamp;
} rc_sample;

/* The part of a plan that all batches of one spec have in common. */
typedef struct rc_recipe {
    const rc_output *outputs;
    const rc_part *parts;
    const int32_t *steps;
    int32_t output_count;
    int32_t part_count;
    int32_t step_count;
    int64_t episode_index_offset;
    int64_t frame_index_offset;
    int64_t timestamp_offset; /* -1 without one */
    const rc_program *programs;
    int32_t program_count;
} rc_recipe;

typedef struct rc_plan {
    const rc_sample *samples; /* of any number of batches */
    int32_t sample_count;
} rc_plan;
