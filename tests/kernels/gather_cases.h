/* The table of cases for the gather. */
#pragma once

#include "kernels/plan.h"
#include "proto/dtype.h"

enum { MAX_OUTPUTS = 20, MAX_PARTS = 4 };

typedef enum clock_kind { FIXED_RATE, JITTERED, WITH_GAPS, ONE_ROW } clock_kind;

typedef struct part_case {
    int32_t width; /* 0 ends the list */
    rc_dtype dtype;
    rc_interp interp;
    clock_kind clock;
    int32_t run;          /* 0 for the whole width */
    rc_dtype other_dtype; /* of the second episode, unless 0 */
} part_case;

typedef struct output_case {
    rc_dtype dtype;
    int32_t steps; /* 0 ends the list */
    double hz;
    part_case parts[MAX_PARTS];
    bool pad_zero, no_mask;
} output_case;

typedef struct gather_case {
    const char *name;
    int32_t samples, batch;
    int32_t rows; /* of each stream, about */
    clock_kind anchors;
    bool specials;
    output_case outputs[MAX_OUTPUTS];
} gather_case;

extern const gather_case gather_cases[];
extern const size_t gather_case_count;
