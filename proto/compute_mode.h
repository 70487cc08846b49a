/* A GPU's compute mode can keep the trainer or the daemon off it. Either may be the second. */
#pragma once

#include "proto/error.h"

/* As cuda.h numbers them. */
enum { RC_COMPUTE_MODE_ATTRIBUTE = 20, RC_COMPUTE_PROHIBITED = 2, RC_COMPUTE_EXCLUSIVE = 3 };

/* Adds to the error of a context that could not be made. */
static inline void rc_explain_compute_mode(int mode, rc_error *error) {
    if (error && mode == RC_COMPUTE_EXCLUSIVE)
        rc_error_set(error, error->status,
                     "%s. The GPU is in exclusive-process compute mode, and the trainer and the "
                     "daemon are two processes. Run both under MPS (nvidia-cuda-mps-control -d), "
                     "or change the mode (nvidia-smi -c DEFAULT, as root), or take the batches in "
                     "host memory (device=None, or RC_HOST)",
                     error->message);
    if (error && mode == RC_COMPUTE_PROHIBITED)
        rc_error_set(error, error->status,
                     "%s. The GPU is in prohibited compute mode. Use another, or change the mode "
                     "(nvidia-smi -c DEFAULT, as root)",
                     error->message);
}
