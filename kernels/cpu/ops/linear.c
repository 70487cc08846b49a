#include "kernels/cpu/ops/product.h"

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

bool rc_cpu_linear(const rc_cpu_op *call, rc_error *error) {
    const rc_op_job *job = call->job;
    rc_cpu_tasks tasks = {multiply_stack,
                          rc_tiles(job->rows, TASK_ROWS) * rc_tiles(job->width, RC_TILE),
                          (rc_at_most(job->rows, TASK_ROWS) + RC_TILE) * job->depth,
                          (int64_t)(2 + STACK) * RC_TILE_FLOATS};
    return rc_cpu_run_tasks(call, tasks, error);
}
