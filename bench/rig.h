/* What the kernel benchmarks share: the two back ends, memory, inputs and the stopwatch.
 * Any failure ends the program. */
#pragma once

#include "kernels/backend.h"

#include <cuda_runtime_api.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { REPEATS = 11 };
enum { EVICT_BYTES = 200 << 20 }; /* copying this much leaves nothing else in the L2 cache */

typedef struct rig {
    rc_pool *pool;
    rc_backend *cpu, *gpu; /* the CPU supplies the results to check against */
    rc_queue *cpu_queue, *gpu_queue;
    cudaStream_t stream;
    char *scratch; /* what the copies read and write */
    uint64_t seed;
    rc_error error;
} rig;

void rig_open(rig *bench);
void rig_close(rig *bench);

_Noreturn void die(const char *message);
void must(const rig *bench, bool ok);
void must_cuda(cudaError_t status);

void *host_alloc(size_t bytes);
void *gpu_alloc(size_t bytes);
void *gpu_copy_of(const void *host, size_t bytes);
void must_match(const void *on_gpu, const void *expected, size_t bytes, const char *what);

double random_unit(rig *bench);
void *random_elements(rig *bench, rc_dtype dtype, size_t count); /* floats are standard normal */

/* Launches the work in the rig's stream. */
typedef void launcher(rig *bench, const void *work);

double median(double *values, size_t count);

/* The median of REPEATS timings that each start with a cold L2 cache. */
double launch_microseconds(rig *bench, launcher *launch, const void *work);
/* The same for the fastest copy whose reads and writes add up to `bytes`. */
double copy_microseconds(rig *bench, size_t bytes);
