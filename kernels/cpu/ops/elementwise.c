/* silu_mul and relu_scale: an activation, times a second array or a number. */
#include "kernels/cpu/ops/tasks.h"

enum { PIECE = 2048 };

RC_VECTORISED static void activate_piece(const rc_cpu_op *call, int64_t task, float *scratch) {
    const rc_op_job *job = call->job;
    int64_t pieces = rc_tiles(job->width, PIECE), row = task / pieces;
    int64_t column = task % pieces * PIECE, count = rc_at_most(job->width - column, PIECE);
    float *values = scratch, *factors = scratch + PIECE, number = job->number;
    rc_cpu_widen(call, job->x.data, row * job->x.row_stride + column, count, values);
    if (job->other.data)
        rc_cpu_widen(call, job->other.data, row % job->other_rows * job->other.row_stride + column,
                     count, factors);
    else
        for (int64_t i = 0; i < count; i++)
            factors[i] = number;

    rc_cpu_activate(job->activation, values, count);
    for (int64_t i = 0; i < count; i++)
        values[i] *= factors[i];
    rc_cpu_narrow(call, values, count, job->out.data, row * job->out.row_stride + column);
}

static bool run(rc_cpu_op call, rc_activation activation, rc_error *error) {
    rc_op_job job = rc_op_flatten(call.job);
    job.activation = activation;
    call.job = &job;
    rc_cpu_tasks tasks = {activate_piece, job.rows * rc_tiles(job.width, PIECE),
                          rc_at_most(job.width, PIECE), PIECE + PIECE};
    return rc_cpu_run_tasks(&call, tasks, error);
}

bool rc_cpu_silu_mul(const rc_cpu_op *call, rc_error *error) {
    return run(*call, RC_ACTIVATION_SILU, error);
}

bool rc_cpu_relu_scale(const rc_cpu_op *call, rc_error *error) {
    return run(*call, RC_ACTIVATION_RELU, error);
}
