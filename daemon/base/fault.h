/* The first error of a loop that several threads run, where rc_pool_try does not serve: the loop
 * keeps state over a run of tasks, or one failure makes the others fail. */
#pragma once

#include "proto/error.h"

#include <stdatomic.h>

typedef struct rc_first_fault {
    atomic_bool failed;
    rc_error *error; /* read it only once the loop has ended */
} rc_first_fault;

static inline void rc_first_fault_set(rc_first_fault *fault, const rc_error *error) {
    if (!atomic_exchange(&fault->failed, true) && fault->error)
        *fault->error = *error;
}
