/* The inside of evidence: evidence.c gathers it, and traits.c judges it. */
#pragma once

#include "daemon/dataset/streams/view.h"

#include <math.h>

/* How often something happened from one row to the next, and where first. */
typedef struct rc_event {
    int64_t count;
    const char *label;
    int32_t row;
} rc_event;

enum { RC_IN_RADIANS, RC_IN_DEGREES, RC_ANGLE_UNITS };

static inline double rc_full_turn_in(int unit) {
    return unit == RC_IN_DEGREES ? 360 : 2 * M_PI;
}

/* A column's steps, were it an angle in one unit. */
typedef struct rc_angle_counts {
    rc_event wraps;       /* over three quarters of a turn */
    int64_t swings;       /* from a quarter to that */
    double widest_step;   /* of the others */
    double shortest_wrap; /* the other way round */
} rc_angle_counts;

typedef struct rc_column_counts {
    double least, most, least_size;
    int distinct; /* values, counted up to 3 */
    bool has_fraction;
    bool is_varied; /* it has shown three values, a fraction and a change */
    int64_t steps;
    rc_event changes; /* counted until it is varied */
    rc_angle_counts angles[RC_ANGLE_UNITS];
    double step_squares, spread; /* summed; the second about each episode's own mean */
    /* Of the present episode, for `spread`. */
    double origin, sum, squares;
    int64_t values;
} rc_column_counts;

/* The ways in which neighbouring columns can hold a rotation, widest first. */
typedef enum rc_pattern {
    RC_PATTERN_POSE,
    RC_PATTERN_POSE_3X4,
    RC_PATTERN_MATRIX,
    RC_PATTERN_ROT6D,
    RC_PATTERN_ROT6D_3X2,
    RC_PATTERN_QUAT,
    RC_PATTERN_COUNT
} rc_pattern;

static inline int32_t rc_pattern_width(rc_pattern pattern) {
    return (const int32_t[]){16, 12, 9, 6, 6, 4}[pattern];
}

/* How well the columns from one on follow one pattern. It counts vectors. */
typedef struct rc_fit {
    int64_t exact, rough, zeros, nans;
    double error; /* the largest among the exact */
    rc_event spoils;
    rc_event flips;        /* of a quaternion's sign, seen in two or more columns */
    int64_t steady_spoils; /* after a long streak */
    int misses, streak;    /* in a row, in the present episode; the second of exact fits */
} rc_fit;

/* Of three columns from one on. Neither leap can be told from motion for certain. */
typedef struct rc_leaps {
    rc_event rotvec;                 /* to its opposite, at half a turn */
    rc_event gimbal[RC_ANGLE_UNITS]; /* of the outer Euler angles, as the middle one passes a
                                        quarter turn */
    int64_t others;                  /* steps that are as long */
} rc_leaps;

/* A row, cut into vectors of `width` columns. */
typedef struct rc_axis_counts {
    int32_t width;
    int64_t vectors; /* seen so far */
    rc_column_counts *columns;
    rc_fit *fits;  /* [first column][pattern] */
    int32_t *live; /* those of them that the present episode may still follow */
    int32_t live_count;
    rc_leaps *leaps;
    rc_event negations; /* if it is named as a part of a quaternion */
} rc_axis_counts;

struct rc_evidence {
    rc_row_type row;
    /* By the last axis, and then by the last two if they could be a matrix. */
    rc_axis_counts axes[2];
    int axis_count;
    const char *label;
    double *before; /* the last row */
    bool has_before, is_quaternion_part;
    rc_arena arena;
};

static inline double rc_column_size(const rc_column_counts *c) {
    return fmax(-c->least, c->most);
}

static inline double rc_column_spread(const rc_column_counts *c) {
    return c->spread + (c->values ? c->squares - c->sum * c->sum / (double)c->values : 0);
}
