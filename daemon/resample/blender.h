/* Runs the gather kernel, on the engine's device, for rows that the host has chosen. */
#ifndef RC_RESAMPLE_BLENDER_H
#define RC_RESAMPLE_BLENDER_H

#include "daemon/engine/engine.h"
#include "daemon/resample/track.h"

typedef struct rc_blenders rc_blenders;

rc_blenders *rc_blenders_open(rc_engine *engine, const rc_spec *spec); /* NULL without memory */
void rc_blenders_close(rc_blenders *blenders);

/* The picks point into `rows`. */
typedef struct rc_blending {
    const void *rows;
    const rc_pick *picks;
    int32_t count;
    /* For a stream that has spans: one beside each pick, and any stamps of the rows. */
    const rc_row_span *spans;
    const double *stamps;
} rc_blending;

/* Writes a row of the course's type for each pick. Any thread may call it. */
bool rc_blenders_run(rc_blenders *blenders, const rc_output_track *course, rc_blending blending,
                     void *out, rc_error *error);

/* Whether the course's kinds suit its rows. */
bool rc_blenders_check(const rc_blenders *blenders, const rc_output_track *course, rc_error *error);

#endif
