#include "tests/kernels/harness.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ITERATIONS = 1000 };

typedef struct tally {
    int64_t grain;
    int visits[ITERATIONS];
} tally;

static void visit(void *context, int64_t begin, int64_t end) {
    tally *seen = context;
    for (int64_t i = begin; i < end; i++)
        seen->visits[i] += end - begin <= seen->grain ? 1 : 2;
}

static bool covers_once(rc_pool *pool, int64_t count, int64_t grain) {
    tally seen = {.grain = grain};
    rc_pool_run(pool, count, grain, visit, &seen);
    for (int64_t i = 0; i < ITERATIONS; i++)
        if (seen.visits[i] != (i < count))
            return false;
    return true;
}

static rc_pool *open_pool(int threads) {
    rc_pool *pool;
    rc_error error;
    require(rc_pool_open(threads, &pool, &error), "%s", error.message);
    return pool;
}

Test(pool, covers_each_index_once_in_runs_of_the_grain) {
    const int64_t counts[] = {0, 1, 7, 64, ITERATIONS}, grains[] = {1, 7, 64, INT64_MAX};
    for (int threads = 0; threads <= 4; threads++) {
        rc_pool *pool = open_pool(threads);
        cr_assert(threads ? rc_pool_threads(pool) == threads : rc_pool_threads(pool) >= 1);
        for (size_t c = 0; c < COUNT(counts); c++)
            for (size_t g = 0; g < COUNT(grains); g++)
                cr_assert(covers_once(pool, counts[c], grains[g]));
        rc_pool_close(pool);
    }
}

static void meet(void *barrier, int64_t begin, int64_t end) {
    (void)begin, (void)end;
    pthread_barrier_wait(barrier);
}

Test(pool, runs_on_all_its_threads_at_once) {
    rc_pool *pool = open_pool(4);
    pthread_barrier_t barrier; /* opens only to four threads together */
    cr_assert_eq(pthread_barrier_init(&barrier, NULL, 4), 0);
    rc_pool_run(pool, 4, 1, meet, &barrier);
    cr_assert_eq(pthread_barrier_destroy(&barrier), 0);
    rc_pool_close(pool);
}

typedef struct crowd {
    rc_pool *pool;
    atomic_int successes;
} crowd;

static void run_inner_loops(void *context, int64_t begin, int64_t end) {
    crowd *callers = context;
    for (int64_t i = begin; i < end; i++)
        callers->successes += covers_once(callers->pool, ITERATIONS, 13);
}

static void *run_outer_loop(void *context) {
    rc_pool_run(((crowd *)context)->pool, 200, 3, run_inner_loops, context);
    return NULL;
}

Test(pool, serves_concurrent_and_nested_callers) {
    crowd callers = {.pool = open_pool(3)};
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT(threads); i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, run_outer_loop, &callers), 0);
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    cr_assert_eq(atomic_load(&callers.successes), 4 * 200);
    rc_pool_close(callers.pool);
}

Test(pool, works_and_closes_in_a_forked_child) {
    rc_pool *pool = open_pool(4);
    cr_assert(covers_once(pool, ITERATIONS, 1));
    pid_t child = fork();
    if (child == 0) {
        bool covered = covers_once(pool, ITERATIONS, 1);
        rc_pool_close(pool);
        _exit(!covered);
    }
    int status = -1;
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_assert_eq(status, 0);
    rc_pool_close(pool);
}

Test(pool, refuses_a_negative_size) {
    rc_pool *pool;
    rc_error error;
    cr_assert_not(rc_pool_open(-1, &pool, &error));
    cr_assert_eq(error.status, RC_ERROR_USAGE);
}

static bool fail_from_seventy(void *context, int64_t index, rc_error *error) {
    ((bool *)context)[index] = true;
    return index < 70 || rc_fail(error, RC_ERROR_DATA, "task %d", (int)index);
}

Test(pool, reports_the_lowest_task_that_fails) {
    rc_pool *pool;
    rc_error error;
    cr_assert(rc_pool_open(4, &pool, &error));
    for (int trial = 0; trial < 50; trial++) {
        bool ran[100] = {false};
        int32_t failed;
        require(!rc_pool_try(pool, 100, fail_from_seventy, ran, &failed, &error) && failed == 70 &&
                    strcmp(error.message, "task 70") == 0 && !memchr(ran, false, 70),
                "%s", error.message);
        require(rc_pool_try(pool, 70, fail_from_seventy, ran, NULL, &error), "%s", error.message);
    }
    rc_pool_close(pool);
}
