/* Puts an op's weight, bias or other array on the device, in the type of its output. */
#pragma once

#include "daemon/engine/engine.h"
#include "daemon/engine/ops/chain.h"

/* On the device; 0 if it is not given. RC_ARRAY_OTHER is broadcast to whole rows of its op, which
 * the kernels then repeat. */
int64_t rc_op_array_elements(const rc_op_link *link, rc_op_array which);

/* Reads the array if it is given, and writes it at `to`. */
bool rc_op_array_upload(rc_engine *engine, const rc_op_link *link, rc_op_array which,
                        rc_dtype dtype, void *to, rc_error *error);
