/* Puts rows of a new dataset together in memory, and writes them. */
#ifndef RC_RESAMPLE_BLOCK_H
#define RC_RESAMPLE_BLOCK_H

#include "daemon/containers/hdf5/writing/output_file.h"
#include "daemon/resample/plan.h"

bool rc_block_write(rc_job *job, const rc_output_dataset *output, const rc_sink *sink,
                    int32_t first, int32_t count, rc_error *error);

#endif
