#include "kernels/ops/tasks.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { RUN_ELEMENTS = 1 << 16, TASK_AS_ELEMENTS = 64, LANES = 32, SUM_BLOCK = 1024 };

typedef struct running {
    const rc_cpu_op *call;
    rc_cpu_tasks tasks;
    atomic_bool out_of_memory;
} running;

static void run_some(void *context, int64_t begin, int64_t end) {
    running *work = context;
    float *scratch = malloc((size_t)work->tasks.scratch_floats * sizeof *scratch);
    if (!scratch)
        work->out_of_memory = true;
    for (int64_t task = begin; scratch && task < end; task++)
        work->tasks.run(work->call, task, scratch);
    free(scratch);
}

bool rc_cpu_run_tasks(const rc_cpu_op *call, rc_cpu_tasks tasks, rc_error *error) {
    running work = {call, tasks, false};
    int64_t grain = RUN_ELEMENTS / (tasks.cost + TASK_AS_ELEMENTS) + 1;
    rc_pool_run(call->pool, tasks.count, grain, run_some, &work);
    return !work.out_of_memory || rc_fail_memory(error);
}

void rc_cpu_widen(const rc_cpu_op *call, const void *array, int64_t first, int64_t count,
                  float *values) {
    rc_dtype dtype = call->job->dtype;
    const char *row = (const char *)array + first * rc_element_size(dtype);
    call->write_row(&(rc_blend){.a = row, .from = dtype, .to = RC_FLOAT32}, count, values);
}

void rc_cpu_narrow(const rc_cpu_op *call, const float *values, int64_t count, void *array,
                   int64_t first) {
    rc_dtype dtype = call->job->dtype;
    char *row = (char *)array + first * rc_element_size(dtype);
    call->write_row(&(rc_blend){.a = values, .from = RC_FLOAT32, .to = dtype}, count, row);
}

/* Clones stay static, since GCC exports their resolver whatever the visibility. */
RC_VECTORISED static void activate(rc_activation activation, float *values, int64_t count) {
    for (int64_t i = 0; activation == RC_ACTIVATION_RELU && i < count; i++)
        values[i] = rc_relu(values[i]);
    for (int64_t i = 0; activation == RC_ACTIVATION_GELU && i < count; i++)
        values[i] = rc_gelu(values[i]);
    for (int64_t i = 0; activation == RC_ACTIVATION_SILU && i < count; i++)
        values[i] = rc_silu(values[i]);
}

void rc_cpu_activate(rc_activation activation, float *values, int64_t count) {
    activate(activation, values, count);
}

/* A compiler may not reorder a sum, so the lanes are spelled out. */
RC_VECTORISED static float sum_block(const float *values, int64_t count) {
    float lanes[LANES] = {0};
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] += values[i + lane];
    for (int lane = 0; lane < count - i; lane++)
        lanes[lane] += values[i + lane];
    for (int half = LANES / 2; half > 0; half /= 2)
        for (int lane = 0; lane < half; lane++)
            lanes[lane] += lanes[lane + half];
    return lanes[0];
}

float rc_cpu_sum(const float *values, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i += SUM_BLOCK)
        sum += sum_block(values + i, rc_at_most(count - i, SUM_BLOCK));
    return (float)sum;
}

RC_SHARED float larger(float a, float b) {
    return b > a ? b : a;
}

RC_VECTORISED static float peak_of(const float *values, int64_t count) {
    float lanes[LANES];
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = -INFINITY;
    for (int64_t i = 0; i < count; i += LANES)
        for (int64_t lane = 0, end = rc_at_most(count - i, LANES); lane < end; lane++)
            lanes[lane] = larger(lanes[lane], values[i + lane]);
    for (int half = LANES / 2; half > 0; half /= 2)
        for (int lane = 0; lane < half; lane++)
            lanes[lane] = larger(lanes[lane], lanes[lane + half]);
    return lanes[0];
}

float rc_cpu_peak(const float *values, int64_t count) {
    return peak_of(values, count);
}

RC_VECTORISED static void exponentiate(float *values, int64_t count, float shift) {
    for (int64_t i = 0; i < count; i++)
        values[i] = rc_exp2((values[i] - shift) * RC_LOG2_E);
}

float rc_cpu_exponentiate(float *values, int64_t count, float shift) {
    exponentiate(values, count, shift);
    return rc_cpu_sum(values, count);
}
