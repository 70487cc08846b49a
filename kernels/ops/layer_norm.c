/* layer_norm: normalised(x + other) * weight + bias, with `number` for eps. */
#include "kernels/ops/tasks.h"

#include <string.h>

RC_VECTORISED static void normalise_row(const rc_cpu_op *call, int64_t row, float *scratch) {
    const rc_op_job *job = call->job;
    int64_t width = job->width;
    float *values = scratch, *terms = scratch + width;
    rc_cpu_widen(call, job->x.data, row * job->x.row_stride, width, values);
    if (job->other.data) {
        rc_cpu_widen(call, job->other.data, row % job->other_rows * job->other.row_stride, width,
                     terms);
        for (int64_t i = 0; i < width; i++)
            values[i] += terms[i];
    }

    /* The second mean is what rounding left of the first, which matters far from zero. */
    for (int pass = 0; pass < 2; pass++) {
        float mean = rc_cpu_sum(values, width) / (float)width;
        for (int64_t i = 0; i < width; i++)
            values[i] -= mean;
    }
    for (int64_t i = 0; i < width; i++)
        terms[i] = values[i] * values[i];
    float factor = 1 / sqrtf(rc_cpu_sum(terms, width) / (float)width + job->number);
    for (int64_t i = 0; i < width; i++)
        values[i] *= factor;

    if (job->weight) {
        rc_cpu_widen(call, job->weight, 0, width, terms);
        for (int64_t i = 0; i < width; i++)
            values[i] *= terms[i];
    }
    if (job->bias) {
        rc_cpu_widen(call, job->bias, 0, width, terms);
        for (int64_t i = 0; i < width; i++)
            values[i] += terms[i];
    }
    rc_cpu_narrow(call, values, width, job->out.data, row * job->out.row_stride);
}

static bool run_on_cpu(const rc_cpu_op *call, rc_error *error) {
    const rc_op_job *job = call->job;
    rc_cpu_tasks tasks = {normalise_row, job->rows, job->width, 2 * job->width};
    return rc_cpu_run_tasks(call, tasks, error);
}

static bool has_last_axes(rc_op_shape array, rc_op_shape sample) {
    return array.rank > 0 && array.rank <= sample.rank &&
           memcmp(array.axes, sample.axes + sample.rank - array.rank,
                  array.rank * sizeof *array.axes) == 0;
}

/* A row is as many of a sample's last axes as the weight and the bias have. */
static const char *fit(rc_op_shapes *shapes) {
    int rank = 0;
    for (rc_op_array which = RC_ARRAY_WEIGHT; which <= RC_ARRAY_BIAS; which++) {
        rc_op_shape array = shapes->arrays[which];
        if (!array.axes)
            continue;
        if (!has_last_axes(array, shapes->sample))
            return rc_op_blame(shapes, which, "have the last axes of a sample");
        if (rank > 0 && array.rank != rank)
            return rc_op_blame(shapes, which, "have the shape of the weight");
        rank = array.rank;
    }
    for (int axis = 2; axis <= rank; axis++)
        shapes->width_in *= shapes->sample.axes[shapes->sample.rank - axis];
    shapes->width_out = shapes->width_in;
    return NULL;
}

rc_cuda_kernel rc_cuda_layer_norm;

const rc_op rc_op_layer_norm = {
    .name = "layer_norm",
    .keys = {{"weight", .field = RC_FIELD_WEIGHT},
             {"bias", .field = RC_FIELD_BIAS},
             {"residual", .field = RC_FIELD_OTHER},
             {"eps", .field = RC_FIELD_NUMBER, .most = 1e30, .fallback = 1e-5}},
    .fit = fit,
    .cpu = run_on_cpu,
    .cuda = RC_IF_CUDA(rc_cuda_layer_norm),
};
