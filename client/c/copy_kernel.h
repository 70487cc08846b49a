/* One launch copies a batch's small tensors. A call to the driver for each would take several times
 * as long, on the host and in the trainer's stream. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct rc_tensor_copy {
    void *to;
    const void *from;
    uint64_t bytes;
} rc_tensor_copy;

/* The kernel's argument is an array of RC_COPIES_A_LAUNCH. Block (x, y) takes a stretch of copy y,
 * and each of its threads one vector. */
enum { RC_COPIES_A_LAUNCH = 16, RC_COPY_THREADS = 256, RC_COPY_VECTOR = 16 };

/* As PTX, which the driver compiles, so that the client builds without the CUDA toolkit. */
extern const char rc_copy_kernel_text[], rc_copy_kernel_name[];

/* Other copies are the driver's. */
bool rc_copy_suits_kernel(const rc_tensor_copy *copy);
