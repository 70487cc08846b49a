/* The table of ops, and the rules that hold for the shapes and the jobs of them all. */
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

static const char *fit_other(rc_op_shapes *shapes) {
    rc_op_shape other = shapes->arrays[RC_ARRAY_OTHER], sample = shapes->sample;
    for (int back = 1; back <= other.rank; back++) {
        int64_t length = other.axes[other.rank - back];
        if (length != 1 && (back > sample.rank || length != sample.axes[sample.rank - back]))
            return rc_op_blame(shapes, RC_ARRAY_OTHER, "broadcast to the shape of a sample");
    }
    return NULL;
}

const char *rc_op_fit(const rc_op *op, rc_op_shapes *shapes) {
    rc_op_shape sample = shapes->sample;
    shapes->at_fault = RC_ARRAY_COUNT;
    shapes->width_out = shapes->width_in = sample.rank ? sample.axes[sample.rank - 1] : 1;
    if (sample.rank == 0 && !op->takes_scalars)
        return "samples with at least one axis";
    const char *wanted = op->fit ? op->fit(shapes) : NULL;
    return wanted ? wanted : fit_other(shapes);
}

bool rc_op_is_empty(const rc_op_job *job) {
    return job->rows == 0 || job->width == 0 ||
           (rc_op_at(job->op)->attends && (job->items == 0 || job->heads == 0));
}

static bool check_arrays(const rc_op_job *job, rc_error *error) {
    const rc_op *op = rc_op_at(job->op);
    bool has_depth = !(op->needs_weight || op->attends) || job->depth > 0;
    bool has_keys = op->attends && job->key_count > 0;
    const struct {
        const char *name;
        const void *data;
        bool needed;
    } arrays[] = {
        {"x", job->x.data, has_depth},
        {"out", job->out.data, true},
        {"other", job->other.data, op->needs_other},
        {"weight", job->weight, op->needs_weight && has_depth},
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
    if (!rc_op_at(job->op))
        return rc_fail(error, RC_ERROR_USAGE, "there is no such op");
    if (check_job(job, error))
        return true;
    rc_error_prefix(error, "%s", rc_op_at(job->op)->name);
    return false;
}
