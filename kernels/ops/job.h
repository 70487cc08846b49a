/* The fused ops. Each has PyTorch's meaning, computes in float32 and rounds its result once. */
#ifndef RC_KERNELS_OPS_JOB_H
#define RC_KERNELS_OPS_JOB_H

#include "kernels/backend.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum rc_op {
    RC_OP_SILU_MUL,   /* silu(x) * other */
    RC_OP_RELU_SCALE, /* relu(x) * other, or without it relu(x) * number */
    RC_OP_LAYER_NORM, /* normalised(x + other) * weight + bias; `number` is eps */
    RC_OP_SOFTMAX,    /* a row that is all -inf gives zeros */
    RC_OP_LINEAR,     /* activation(x * transposed weight + bias) */
    RC_OP_ATTENTION,  /* `x` holds the queries; with no key but padding they give zeros */
    RC_OP_COUNT
} rc_op;

typedef enum rc_activation {
    RC_ACTIVATION_NONE,
    RC_ACTIVATION_RELU,
    RC_ACTIVATION_GELU, /* the erf form */
    RC_ACTIVATION_SILU,
    RC_ACTIVATION_COUNT
} rc_activation;

/* Dense rows, aligned to their elements. Strides count elements; only attention has the last two.
 */
typedef struct rc_operand {
    void *data;
    int64_t row_stride, head_stride, item_stride;
} rc_operand;

/* One call of one op. What the op does not use is zero, and `out` overlaps no input. */
struct rc_op_job {
    rc_op op;
    rc_dtype dtype;      /* of all arrays but `is_pad`: float32, float16 or bfloat16 */
    int64_t rows, width; /* of `out`; in attention, of each of its heads */
    int64_t depth;       /* the width of `x` in linear and attention, and of the keys */
    rc_operand x, out;

    rc_operand other;
    int64_t other_rows; /* row i of `x` meets row i % other_rows of `other` */
    const void *weight; /* dense: [width], or in linear [width, depth] */
    const void *bias;   /* [width] */
    float number;
    rc_activation activation;

    int64_t items, heads, key_count;
    rc_operand keys, values;
    const uint8_t *is_pad; /* [items, key_count]. What a padded key holds, even NaN, is ignored. */

    /* Device memory, aligned to 256 bytes, that lets linear use cuBLASLt. Without it, a row's bits
     * depend neither on the other rows nor on their number. */
    void *library_scratch;
    size_t library_scratch_bytes;
};

/* These give the COUNT of their enum for a name that they do not know. */
rc_op rc_op_named(const char *name);
rc_activation rc_activation_named(const char *name);

const char *rc_op_name(rc_op op);
extern const char *const rc_activation_names[]; /* ends in NULL */

#ifdef __cplusplus
}
#endif

#endif
