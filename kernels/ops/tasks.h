/* What the ops share on the CPU. Each splits its job into tasks that widen some rows to float32,
 * work on them in scratch memory and narrow the result. No sum's order depends on the split. */
#pragma once

#include "kernels/blend.h"
#include "kernels/ops/activation.h"
#include "kernels/ops/op.h"

/* Compiles a function a second time for AVX2, which the loader picks where it can. It does so
 * before ThreadSanitizer has started, which then crashes. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) &&                            \
    !defined(__SANITIZE_THREAD__)
#define RC_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define RC_VECTORISED
#endif

struct rc_cpu_op {
    const rc_op_job *job;
    rc_pool *pool;
    rc_row_writer *write_row;
};

typedef struct rc_cpu_tasks {
    void (*run)(const rc_cpu_op *call, int64_t task, float *scratch);
    int64_t count;
    int64_t cost; /* of one task, in elements handled */
    int64_t scratch_floats;
} rc_cpu_tasks;

bool rc_cpu_run_tasks(const rc_cpu_op *call, rc_cpu_tasks tasks, rc_error *error);

/* Between floats and an array of the job's type, from its element `first` on. */
void rc_cpu_widen(const rc_cpu_op *call, const void *array, int64_t first, int64_t count,
                  float *values);
void rc_cpu_narrow(const rc_cpu_op *call, const float *values, int64_t count, void *array,
                   int64_t first);

void rc_cpu_activate(rc_activation activation, float *values, int64_t count);

float rc_cpu_sum(const float *values, int64_t count);
float rc_cpu_peak(const float *values, int64_t count); /* leaves NaN out */

/* Replaces each value by exp(value - shift), and returns their sum. */
float rc_cpu_exponentiate(float *values, int64_t count, float shift);

static inline int64_t rc_at_most(int64_t value, int64_t limit) {
    return value < limit ? value : limit;
}

static inline int64_t rc_tiles(int64_t length, int64_t tile) {
    return (length + tile - 1) / tile;
}
