/* The rules that hold for the shapes and the jobs of all ops. */
#include "kernels/ops/table.h"

#include <string.h>

const char *const rc_activation_names[] = {"none", "relu", "gelu", "silu", NULL};

rc_activation rc_activation_named(const char *name) {
    rc_activation activation = 0;
    while (activation < RC_ACTIVATION_COUNT && strcmp(rc_activation_names[activation], name) != 0)
        activation++;
    return activation;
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

rc_operand rc_op_input_part(const rc_op_job *job, int part) {
    rc_operand operand = job->x;
    operand.data = (char *)operand.data + part * job->width * rc_dtype_size(job->dtype);
    return operand;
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
