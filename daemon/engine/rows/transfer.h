/* Carries out a staging buffer's reads on all threads, and uploads the buffer meanwhile: each block
 * as soon as the last read into it has ended. So the disk, the cores and the bus work at once. */
#pragma once

#include "daemon/dataset/streams/reads.h"
#include "daemon/engine/engine.h"

typedef struct rc_transfer {
    const rc_read *reads;
    size_t read_count;
    /* What is uploaded. Unless `bytes` is 0, every read lies inside it. */
    rc_queue *queue;
    const char *from;
    char *to;
    size_t bytes;
} rc_transfer;

/* On return the reads are done and the upload is in the queue. `*cold` lasts from call to call, and
 * tells whether reads have lately had to go to the disk. */
bool rc_transfer_run(rc_engine *engine, const rc_transfer *transfer, bool *cold, rc_error *error);
