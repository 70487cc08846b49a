/* The table of ops. */
#include "kernels/ops/table.h"

#include <string.h>

extern const rc_op rc_op_silu_mul, rc_op_relu_scale, rc_op_layer_norm, rc_op_softmax, rc_op_linear,
    rc_op_attention;

static const rc_op *const table[] = {
    &rc_op_silu_mul, &rc_op_relu_scale, &rc_op_layer_norm,
    &rc_op_softmax,  &rc_op_linear,     &rc_op_attention,
};

enum { ROWS = sizeof table / sizeof(const rc_op *) };
_Static_assert((int)ROWS <= RC_MAX_TABLE_OPS, "raise RC_MAX_TABLE_OPS");

const rc_op *rc_op_at(int32_t row) {
    return row >= 0 && row < ROWS ? table[row] : NULL;
}

int32_t rc_op_named(const char *name) {
    int32_t row = ROWS - 1;
    while (row >= 0 && strcmp(table[row]->name, name) != 0)
        row--;
    return row;
}
