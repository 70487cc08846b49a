/* softmax, over the last axis. A row that is all -inf gives zeros. */
#include "kernels/ops/tasks.h"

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

static bool run_on_cpu(const rc_cpu_op *call, rc_error *error) {
    const rc_op_job *job = call->job;
    rc_cpu_tasks tasks = {softmax_row, job->rows, job->width, job->width};
    return rc_cpu_run_tasks(call, tasks, error);
}

rc_cuda_kernel rc_cuda_softmax;

const rc_op rc_op_softmax = {
    .name = "softmax",
    .cpu = run_on_cpu,
    .cuda = RC_IF_CUDA(rc_cuda_softmax),
};
