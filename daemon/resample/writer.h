/* Makes the rows of a plan's datasets and writes them, in blocks, on all threads. */
#pragma once

#include "daemon/containers/hdf5/writing/sink.h"
#include "daemon/resample/plan.h"

/* A dataset that has been created, but not yet written. */
typedef struct rc_dataset_writer {
    const rc_output_dataset *output;
    rc_sink sink;
    bool by_columns; /* see rc_sink_copy_columns */
    int32_t written; /* rows so far */
    int32_t block_rows, end_row;
    int64_t block_columns, end_task;
} rc_dataset_writer;

/* Close its sink after a failure too. */
bool rc_dataset_writer_open(rc_dataset_writer *writer, const rc_output_dataset *output,
                            const rc_output_file *out, rc_arena *arena, rc_error *error);

/* Writes on, as far as each dataset has been planned and in whole slabs. Adds about `weight` to the
 * job's progress. */
bool rc_dataset_writers_run(rc_job *job, rc_dataset_writer *writers, size_t count, uint64_t weight,
                            rc_error *error);
