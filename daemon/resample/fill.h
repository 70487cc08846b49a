/* Writes the series of a plan into a replica, on all threads. */
#ifndef RC_RESAMPLE_FILL_H
#define RC_RESAMPLE_FILL_H

#include "daemon/containers/hdf5/writing/output_file.h"
#include "daemon/resample/plan.h"

/* A series whose dataset has been made, but not yet written. */
typedef struct rc_filling {
    const rc_series *series;
    rc_sink sink;
    bool by_columns; /* see rc_sink_copy_columns */
    int32_t written; /* rows so far */
    int32_t block_rows, end_row;
    int64_t block_columns, end_task;
} rc_filling;

/* Close its sink after a failure too. */
bool rc_filling_open(rc_filling *filling, const rc_series *series, const rc_output_file *replica,
                     rc_arena *arena, rc_error *error);

/* Writes on, as far as each series has been planned and in whole slabs. Adds about `weight` to the
 * run's progress. */
bool rc_fill_all(rc_run *run, rc_filling *fillings, size_t count, uint64_t weight, rc_error *error);

/* block.c: makes `count` rows of a series in memory, and writes them. */
bool rc_block_write(rc_run *run, const rc_filling *filling, int32_t first, int32_t count,
                    rc_error *error);

/* The section that holds this row of the series. */
const rc_section *rc_series_section(const rc_series *series, int32_t row);

#endif
