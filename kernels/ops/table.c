#include "kernels/ops/table.h"

#include <string.h>

#ifdef RC_HAVE_CUDA
#define IF_CUDA(kernel) kernel
#else
#define IF_CUDA(kernel) NULL
#endif

enum { OTHER = 1, WEIGHT = 2, KEYS = 4 };

static const rc_op_entry table[RC_OP_COUNT] = {
    [RC_OP_SILU_MUL] = {"silu_mul", OTHER, rc_cpu_silu_mul, IF_CUDA(rc_cuda_silu_mul)},
    [RC_OP_RELU_SCALE] = {"relu_scale", 0, rc_cpu_relu_scale, IF_CUDA(rc_cuda_relu_scale)},
    [RC_OP_LAYER_NORM] = {"layer_norm", 0, rc_cpu_layer_norm, IF_CUDA(rc_cuda_layer_norm)},
    [RC_OP_SOFTMAX] = {"softmax", 0, rc_cpu_softmax, IF_CUDA(rc_cuda_softmax)},
    [RC_OP_LINEAR] = {"linear", WEIGHT, rc_cpu_linear, IF_CUDA(rc_cuda_linear)},
    [RC_OP_ATTENTION] = {"attention", KEYS, rc_cpu_attention, IF_CUDA(rc_cuda_attention)},
};

const char *const rc_activation_names[] = {"none", "relu", "gelu", "silu", NULL};

const rc_op_entry *rc_op_find(rc_op op) {
    return &table[op];
}

const char *rc_op_name(rc_op op) {
    return table[op].name;
}

rc_op rc_op_named(const char *name) {
    rc_op op = 0;
    while (op < RC_OP_COUNT && strcmp(table[op].name, name) != 0)
        op++;
    return op;
}

rc_activation rc_activation_named(const char *name) {
    rc_activation activation = 0;
    while (activation < RC_ACTIVATION_COUNT && strcmp(rc_activation_names[activation], name) != 0)
        activation++;
    return activation;
}

bool rc_op_is_empty(const rc_op_job *job) {
    return job->rows == 0 || job->width == 0 ||
           (table[job->op].needs & KEYS && (job->items == 0 || job->heads == 0));
}

static bool check_arrays(const rc_op_job *job, rc_error *error) {
    unsigned needs = table[job->op].needs;
    bool has_depth = !(needs & (WEIGHT | KEYS)) || job->depth > 0;
    bool has_keys = needs & KEYS && job->key_count > 0;
    const struct {
        const char *name;
        const void *data;
        bool needed;
    } arrays[] = {
        {"x", job->x.data, has_depth},
        {"out", job->out.data, true},
        {"other", job->other.data, needs & OTHER},
        {"weight", job->weight, needs & WEIGHT && has_depth},
        {"bias", job->bias, false},
        {"keys", job->keys.data, has_keys && has_depth},
        {"values", job->values.data, has_keys},
    };
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) {
        if (arrays[i].needed && !arrays[i].data)
            return rc_fail(error, RC_ERROR_USAGE, "`%s` is NULL", arrays[i].name);
        if ((uintptr_t)arrays[i].data % rc_dtype_size(job->dtype) != 0)
            return rc_fail(error, RC_ERROR_USAGE, "`%s` is not aligned to its %s elements",
                           arrays[i].name, rc_dtype_name(job->dtype));
    }
    return !job->other.data || job->other_rows > 0 ||
           rc_fail(error, RC_ERROR_USAGE, "`other` has no rows");
}

static bool check_job(const rc_op_job *job, rc_error *error) {
    if (job->dtype != RC_FLOAT32 && job->dtype != RC_FLOAT16 && job->dtype != RC_BFLOAT16)
        return rc_fail(error, RC_ERROR_USAGE, "the data must be float32, float16 or bfloat16");
    if ((unsigned)job->activation >= RC_ACTIVATION_COUNT)
        return rc_fail(error, RC_ERROR_USAGE, "there is no such activation");
    if ((job->rows | job->width | job->depth | job->items | job->heads | job->key_count) < 0)
        return rc_fail(error, RC_ERROR_USAGE, "a size is negative");
    return rc_op_is_empty(job) || check_arrays(job, error);
}

bool rc_op_check(const rc_op_job *job, rc_error *error) {
    if ((unsigned)job->op >= RC_OP_COUNT)
        return rc_fail(error, RC_ERROR_USAGE, "there is no such op");
    if (check_job(job, error))
        return true;
    rc_error_prefix(error, "%s", table[job->op].name);
    return false;
}

rc_op_job rc_op_flatten(const rc_op_job *job) {
    rc_op_job flat = *job;
    bool other_follows =
        !job->other.data || (job->other.row_stride == job->width && job->other_rows == job->rows);
    if (other_follows && job->x.row_stride == job->width && job->out.row_stride == job->width) {
        flat.width *= job->rows;
        flat.rows = flat.other_rows = 1;
        flat.x.row_stride = flat.out.row_stride = flat.other.row_stride = 0;
    }
    return flat;
}
