/* Runs the gather kernel, on the engine's device, for rows that the host has chosen. */
#pragma once

#include "daemon/engine/engine.h"
#include "daemon/resample/track.h"

typedef struct rc_interpolator rc_interpolator;

/* NULL without memory. */
rc_interpolator *rc_interpolator_open(rc_engine *engine, const rc_spec *spec);
void rc_interpolator_close(rc_interpolator *interpolator);

/* The picks point into `rows`. */
typedef struct rc_picked_rows {
    const void *rows;
    const rc_pick *picks;
    int32_t count;
    /* For a stream that has spans: one beside each pick, and any stamps of the rows. */
    const rc_row_span *spans;
    const double *stamps;
} rc_picked_rows;

/* Writes a row of the track's type for each pick. Any thread may call it. */
bool rc_interpolator_run(rc_interpolator *interpolator, const rc_output_track *track,
                         rc_picked_rows picked, void *out, rc_error *error);
