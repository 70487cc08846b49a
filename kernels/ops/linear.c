/* linear: activation(x * transposed weight + bias). */
#include "kernels/ops/product.h"

/* A task takes this many tiles of rows, so that transposing the weights costs little. */
enum { STACK = 4, TASK_ROWS = STACK * RC_TILE };

RC_VECTORISED static void finish_row(rc_activation activation, const float *bias, int64_t count,
                                     float *sums) {
    for (int64_t i = 0; i < count; i++)
        sums[i] += bias[i];
    rc_cpu_activate(activation, sums, count);
}

static void multiply_stack(const rc_cpu_op *call, int64_t task, float *scratch) {
    const rc_op_job *job = call->job;
    float *inputs = scratch, *weights = inputs + RC_TILE_FLOATS, *sums = weights + RC_TILE_FLOATS;
    int64_t across = rc_tiles(job->width, RC_TILE);
    int64_t top = task / across * TASK_ROWS, rows = rc_at_most(job->rows - top, TASK_ROWS);
    int64_t left = task % across * RC_TILE, columns = rc_at_most(job->width - left, RC_TILE);

    rc_tile_clear(sums, rows);
    for (int64_t k = 0; k < job->depth; k += RC_TILE) {
        int64_t depth = rc_at_most(job->depth - k, RC_TILE), stride = job->x.row_stride;
        rc_block weight = {job->weight, left * job->depth + k, job->depth, columns, depth, NULL};
        rc_tile_load_transposed(call, weight, weights);
        for (int64_t row = 0; row < rows; row += RC_TILE) {
            int64_t height = rc_at_most(rows - row, RC_TILE);
            rc_block x = {job->x.data, (top + row) * stride + k, stride, height, depth, NULL};
            rc_tile_load(call, x, inputs);
            rc_tile_add_product(inputs, weights, height, depth, columns, sums + row * RC_TILE);
        }
    }

    float bias[RC_TILE] = {0};
    if (job->bias)
        rc_cpu_widen(call, job->bias, left, columns, bias);
    for (int64_t row = 0; row < rows; row++) {
        finish_row(job->activation, bias, columns, sums + row * RC_TILE);
        rc_cpu_narrow(call, sums + row * RC_TILE, columns, job->out.data,
                      (top + row) * job->out.row_stride + left);
    }
}

static bool run_on_cpu(const rc_cpu_op *call, rc_error *error) {
    const rc_op_job *job = call->job;
    rc_cpu_tasks tasks = {multiply_stack,
                          rc_tiles(job->rows, TASK_ROWS) * rc_tiles(job->width, RC_TILE),
                          (rc_at_most(job->rows, TASK_ROWS) + RC_TILE) * job->depth,
                          (int64_t)(2 + STACK) * RC_TILE_FLOATS};
    return rc_cpu_run_tasks(call, tasks, error);
}

static const char *fit(rc_op_shapes *shapes) {
    rc_op_shape weight = shapes->arrays[RC_ARRAY_WEIGHT], bias = shapes->arrays[RC_ARRAY_BIAS];
    if (weight.rank != 2 || weight.axes[1] != shapes->width_in)
        return rc_op_blame(shapes, RC_ARRAY_WEIGHT, "be [out, in], where in is the last axis");
    shapes->width_out = weight.axes[0];
    if (bias.axes && (bias.rank != 1 || bias.axes[0] != shapes->width_out))
        return rc_op_blame(shapes, RC_ARRAY_BIAS, "have a number for each row of the weight");
    return NULL;
}

static void arrange(rc_op_job *job, int64_t samples) {
    (void)samples;
    job->depth = job->x.row_stride;
}

rc_cuda_kernel rc_cuda_linear;

const rc_op rc_op_linear = {
    .name = "linear",
    .keys = {{"weight", .field = RC_FIELD_WEIGHT, .required = true},
             {"bias", .field = RC_FIELD_BIAS},
             {"activation", .field = RC_FIELD_ACTIVATION}},
    .needs_weight = true,
    .fit = fit,
    .arrange = arrange,
    .cpu = run_on_cpu,
    .cuda = RC_IF_CUDA(rc_cuda_linear),
};
