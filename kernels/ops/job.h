/* A call of a fused op. Each has PyTorch's meaning, computes in float32 and rounds once. */
#pragma once

#include "kernels/backend.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum rc_activation {
    RC_ACTIVATION_NONE,
    RC_ACTIVATION_RELU,
    RC_ACTIVATION_GELU, /* the erf form */
    RC_ACTIVATION_SILU,
    RC_ACTIVATION_COUNT
} rc_activation;

/* Dense rows, aligned to their elements. Strides count elements; the last two are attention's. */
typedef struct rc_operand {
    void *data;
    int64_t row_stride, head_stride, item_stride;
} rc_operand;

/* One call of one op. What the op does not use is zero, and `out` overlaps no input. */
struct rc_op_job {
    int32_t op;          /* rc_op_named() */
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

/* For `arrange`: the `part`-th stretch of the rows of `x`, each as wide as the result. */
rc_operand rc_op_input_part(const rc_op_job *job, int part);

/* The same work of an elementwise op as one long row, if its rows follow each other. */
rc_op_job rc_op_flatten(const rc_op_job *job);

rc_activation rc_activation_named(const char *name); /* or RC_ACTIVATION_COUNT */
extern const char *const rc_activation_names[];      /* ends in NULL */

#ifdef __cplusplus
}
#endif
