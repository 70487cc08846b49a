/* All ops, and what the spec, the engine and the back ends ask of any of them. */
#pragma once

#include "kernels/ops/op.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { RC_MAX_TABLE_OPS = 63 };

const rc_op *rc_op_at(int32_t row);    /* NULL outside the table */
int32_t rc_op_named(const char *name); /* its row in the table, or -1 */

/* Sets the widths and `at_fault`, calls the op's `fit`, and adds the rules that all ops share. */
const char *rc_op_fit(const rc_op *op, rc_op_shapes *shapes);

/* Fails with RC_ERROR_USAGE on a wrong type, size or pointer. */
bool rc_op_check(const rc_op_job *job, rc_error *error);
bool rc_op_is_empty(const rc_op_job *job);

#ifdef __cplusplus
}
#endif
