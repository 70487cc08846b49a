#include "kernels/cpu/ops/tasks.h"

RC_VECTORISED static void softmax_row(const rc_cpu_op *call, int64_t row, float *values) {
    const rc_op_job *job = call->job;
    int64_t width = job->width;
    rc_cpu_widen(call, job->x.data, row * job->x.row_stride, width, values);
    float shift = rc_softmax_shift(rc_cpu_peak(values, width));
    float factor = rc_softmax_factor(rc_cpu_exponentiate(values, width, shift));
    for (int64_t i = 0; i < width; i++)
        values[i] *= factor;
    rc_cpu_narrow(call, values, width, job->out.data, row * job->out.row_stride);
}

bool rc_cpu_softmax(const rc_cpu_op *call, rc_error *error) {
    const rc_op_job *job = call->job;
    rc_cpu_tasks tasks = {softmax_row, job->rows, job->width, job->width};
    return rc_cpu_run_tasks(call, tasks, error);
}
