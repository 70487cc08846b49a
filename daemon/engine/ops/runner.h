/* Runs the outputs' ops on a filled slot. No kernel that it uses lets a sample's bytes depend on
 * the batch around it. */
#pragma once

#include "daemon/engine/buffer.h"
#include "daemon/engine/ops/chain.h"

/* Starts out zeroed, and may be closed in that state. */
typedef struct rc_op_runner {
    const rc_op_chain *chains;
    int32_t chain_count;
    rc_op_job *jobs;  /* one for each link, for one sample, with the addresses of its arrays */
    rc_buffer memory; /* the arrays, then scratch for the results between ops */
    char *scratch[2];
} rc_op_runner;

/* Takes its memory. Close it after a failure too. */
bool rc_op_runner_open(rc_op_runner *runner, rc_engine *engine, const rc_op_chain *chains,
                       int32_t chain_count, uint32_t batch_size, rc_error *error);
void rc_op_runner_close(rc_op_runner *runner);

/* Reads the arrays and puts them on the device. */
bool rc_op_runner_load(rc_op_runner *runner, rc_engine *engine, rc_error *error);

/* Every call must use the same queue, since all slots share the scratch. */
bool rc_op_runner_queue(const rc_op_runner *runner, rc_queue *queue, char *slot, uint32_t samples,
                        rc_error *error);
