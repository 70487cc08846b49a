/* Back ends, device memory and random numbers for the tests. Any failure fails the test. */
#pragma once

#include "kernels/backend.h"

#include <criterion/criterion.h>
#include <stdlib.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Like cr_assert, but silent when it holds: Criterion reports each assertion to its runner. */
#define require(condition, ...)                                                                    \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            cr_assert_fail(__VA_ARGS__);                                                           \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

/* Repeated, this byte is a huge value in every float type, and is no bool. */
enum { POISON = 0x7b };

typedef struct device {
    rc_pool *pool;
    rc_backend *backend;
    rc_queue *queue;
    rc_error error;
    void **allocations;
    size_t allocation_count;
} device;

device *open_cpu(void);
/* Skips the test without a GPU, or fails it if RC_REQUIRE_GPU is 1. */
device *open_gpu(void);
void close_device(device *on);

/* Memory lasts until free_all() or close_device(). */
void *device_alloc(device *on, size_t bytes);
void free_all(device *on);
void transfer(device *on, void *to, const void *from, size_t bytes);

/* The first leaves a refusal in `on->error`. */
bool resample_and_wait(device *on, const rc_resample *job, rc_kernel kernel);
void gather_and_wait(device *on, const rc_recipe *recipe, rc_plan plan, rc_kernel kernel);

/* Starts `shift` bytes off alignment and ends with its allocation, so sanitizers see overreads. */
void *upload(device *on, const void *host, size_t bytes, size_t shift);

/* Poisoned memory between guard bytes. Fetching checks the guards; the caller frees the result. */
void *output_alloc(device *on, size_t bytes, size_t shift);
void *output_fetch(device *on, const void *output, size_t bytes, const char *name);

void *host_alloc(size_t bytes); /* zeroed */

uint64_t random_bits(uint64_t *seed);
double random_between(uint64_t *seed, double low, double high);

/* Floats lie within 4 of zero, and integers take their whole range. With `specials`, a quarter of
 * the floats are infinities, NaNs, zeros of either sign, subnormals and the largest values. */
void *random_elements(uint64_t *seed, rc_dtype dtype, size_t count, bool specials);
