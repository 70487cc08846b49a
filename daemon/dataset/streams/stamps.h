/* Recorded timestamps, and the clock that they make. */
#pragma once

#include "daemon/dataset/streams/view.h"

/* An instant in its file's own unit, so that none of its digits is lost. */
typedef struct rc_instant {
    long double ticks;
    int64_t per_second;
} rc_instant;

typedef struct rc_stamps {
    rc_view source;
    rc_view nanos;            /* zeroed for a clock in one part */
    const long double *ticks; /* one for each of the source's rows */
    int64_t per_second;
} rc_stamps;

/* The rows of a stream that count, in order of time. */
typedef struct rc_timeline {
    rc_clock clock;
    const int32_t *file_rows; /* for each row of the clock; NULL where they are the same */
} rc_timeline;

static inline int32_t rc_timeline_row(const rc_timeline *timeline, int32_t row) {
    return timeline->file_rows ? timeline->file_rows[row] : row;
}

double rc_timeline_start(const rc_timeline *timeline);
double rc_timeline_end(const rc_timeline *timeline);

bool rc_stamps_read(const rc_input *input, const rc_location *location, const rc_spec *spec,
                    const rc_time_spec *time, rc_stamps *stamps, rc_error *error);

/* Reads open views into `ticks`. Two halves are joined into nanoseconds; with `strict`, either is
 * refused if it looks like a whole clock. */
bool rc_stamps_load(rc_store *store, rc_stamps *stamps, bool strict, long double *ticks,
                    rc_error *error);

typedef struct rc_stamp_flaw {
    int32_t count, first_row, worst_row;
    double worst; /* in ticks */
} rc_stamp_flaw;

/* The loader makes errors of these, and `inspect` warnings. */
typedef struct rc_stamp_flaws {
    rc_stamp_flaw not_finite, unset, backward, repeated;
    rc_stamp_flaw out_of_range; /* not finite, or too large to reckon with */
    long double earliest;
    double travel; /* the sum of the steps' sizes */
} rc_stamp_flaws;

/* Goes through the first `rows` in the file's order. `steps` may be NULL; it gets each row's step
 * from the last stamp that is finite and set, or NaN. */
rc_stamp_flaws rc_stamps_scan(const rc_stamps *stamps, int32_t rows, bool zero_is_unset,
                              double *steps);

/* Whether, counted from 1970 in their unit, they start beyond the year 5000. */
bool rc_stamps_are_too_late(const rc_stamps *stamps);

/* Whether they are read as seconds only by default, and are too large for that. */
bool rc_stamps_lack_unit(const rc_stamps *stamps, const rc_time_spec *time);

/* Checks that the first `rows` stamps are numbers and, unless they may be sorted, in order. */
bool rc_stamps_check(const rc_stamps *stamps, int32_t rows, bool sort, rc_instant *earliest,
                     rc_error *error);

/* The clock of `rows` checked stamps, in seconds from `origin`, less `latency`. */
bool rc_stamps_timeline(const rc_stamps *stamps, int32_t rows, rc_instant origin, double latency,
                        rc_arena *arena, rc_timeline *timeline, rc_error *error);

long double rc_instant_seconds(rc_instant instant);

/* The way back: `seconds` from `origin`, in the stamps' own ticks. */
long double rc_stamps_ticks_at(const rc_stamps *stamps, rc_instant origin, double seconds);

/* Whether they are floats of fewer than 64 bits. */
bool rc_stamps_are_narrow(const rc_stamps *stamps);

/* The least step, in ticks, that their type holds anywhere between these two. */
long double rc_stamps_resolution(const rc_stamps *stamps, long double first, long double last);

/* Whether they are narrow, and that step is longer than `tolerance`. */
bool rc_stamps_are_coarse(const rc_stamps *stamps, long double first, long double last,
                          long double tolerance);
