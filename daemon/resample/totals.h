/* Lengths and rates, before and after. */
#pragma once

#include "daemon/containers/layouts/metadata.h"

/* An episode's length as its file would state it. */
typedef struct rc_lengths {
    int32_t before, after;
    double hz;     /* before; with stamps, their mean rate */
    uint64_t plan; /* a hash of all that was decided about the episode */
} rc_lengths;

/* Of one episode or dataset, or summed over several episodes. */
typedef struct rc_totals {
    int64_t before, after;
    int64_t episodes, left_out;
    double hz; /* before; 0 unless they all had about that rate */
} rc_totals;

void rc_totals_add(rc_totals *totals, rc_lengths lengths);

/* What an attribute that stated `old` must now state. NaN unless that was the old length, count or
 * rate. */
double rc_totals_convert(rc_quantity kind, double old, rc_totals totals, double hz);
