/* How a dataset would divide flat arrays, judged by its values alone. */
#pragma once

#include "daemon/containers/layouts/numbers.h"
#include "daemon/spec/spec.h"

/* Of a longer column only so many rows are read, and its last. */
enum { RC_PATTERN_ROWS = 1 << 18, RC_PATTERN_STARTS = 16 };

typedef struct rc_pattern {
    rc_layout_kind kind; /* RC_LAYOUT_DETECT where it could mark nothing */
    bool is_inverted;    /* flags that count where they are 0, or a counter that falls */
    /* Its form is a marker's in every part: flags that stand alone, a counter of every row, ids
     * that rise. */
    bool is_pure;
    bool is_anchored; /* it begins or ends with the arrays, which chance seldom does */
    bool wraps;       /* a counter that restarts where its bits or digits run out */
    /* Of the episodes after the first. */
    int32_t count, starts[RC_PATTERN_STARTS];
    int32_t last_start, shortest, longest; /* the lengths are of those that another follows */
} rc_pattern;

/* Of one or two numbers a row, beside arrays of `rows`. Unless `is_clock`, fractions
 * count only in a pure form. */
bool rc_pattern_read(const rc_tree *tree, const rc_numbers *numbers, int32_t rows, bool is_clock,
                     rc_pattern *pattern, rc_error *error);
