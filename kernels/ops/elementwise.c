/* silu_mul and relu_scale: an activation, times a second array or a number. */
#include "kernels/ops/tasks.h"

#include <float.h>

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

static bool silu_mul_on_cpu(const rc_cpu_op *call, rc_error *error) {
    return run(*call, RC_ACTIVATION_SILU, error);
}

static bool relu_scale_on_cpu(const rc_cpu_op *call, rc_error *error) {
    return run(*call, RC_ACTIVATION_RELU, error);
}

/* In a spec, a row's first half is the gate. */
static const char *fit_halves(rc_op_shapes *shapes) {
    shapes->width_out /= 2;
    return shapes->width_in % 2 == 0 ? NULL : "a last axis of even length";
}

static void arrange_halves(rc_op_job *job, int64_t samples) {
    (void)samples;
    job->other = rc_op_input_part(job, 1);
    job->other_rows = job->rows;
}

rc_cuda_kernel rc_cuda_silu_mul, rc_cuda_relu_scale;

const rc_op rc_op_silu_mul = {
    .name = "silu_mul",
    .needs_other = true,
    .fit = fit_halves,
    .arrange = arrange_halves,
    .cpu = silu_mul_on_cpu,
    .cuda = RC_IF_CUDA(rc_cuda_silu_mul),
};

const rc_op rc_op_relu_scale = {
    .name = "relu_scale",
    .keys = {{"scale", .field = RC_FIELD_NUMBER_OR_OTHER, .required = true, .least = -FLT_MAX,
              .most = FLT_MAX}},
    .takes_scalars = true,
    .cpu = relu_scale_on_cpu,
    .cuda = RC_IF_CUDA(rc_cuda_relu_scale),
};
