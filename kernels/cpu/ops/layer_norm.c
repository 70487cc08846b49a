#include "kernels/cpu/ops/tasks.h"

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

bool rc_cpu_layer_norm(const rc_cpu_op *call, rc_error *error) {
    const rc_op_job *job = call->job;
    rc_cpu_tasks tasks = {normalise_row, job->rows, job->width, 2 * job->width};
    return rc_cpu_run_tasks(call, tasks, error);
}
