#include "kernels/pool.h"

#include "kernels/host.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* One call of rc_pool_run. It lives on its caller's stack, so running allocates nothing. */
typedef struct loop {
    struct loop *next;
    rc_pool_body *body;
    void *context;
    int64_t count, grain, runs;
    _Atomic int64_t taken; /* runs handed out; it overshoots `runs` */
    int workers;           /* that are inside this loop; guarded by the pool's lock */
} loop;

struct rc_pool {
    pthread_mutex_t lock;
    pthread_cond_t work_arrived, worker_left;
    loop *loops; /* oldest first */
    bool closing;
    pid_t owner; /* a forked child has no workers, and may have inherited a held lock */
    int worker_count;
    pthread_t workers[];
};

static void take_runs(loop *work) {
    for (int64_t run; (run = atomic_fetch_add(&work->taken, 1)) < work->runs;) {
        int64_t begin = run * work->grain;
        work->body(work->context, begin, run == work->runs - 1 ? work->count : begin + work->grain);
    }
}

static void *serve(void *argument) {
    rc_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        loop *work = pool->loops;
        while (work && atomic_load(&work->taken) >= work->runs)
            work = work->next;
        if (!work) {
            pthread_cond_wait(&pool->work_arrived, &pool->lock);
            continue;
        }
        work->workers++;
        pthread_mutex_unlock(&pool->lock);
        take_runs(work);
        pthread_mutex_lock(&pool->lock);
        if (--work->workers == 0)
            pthread_cond_broadcast(&pool->worker_left);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static int usable_cores(void) {
    cpu_set_t allowed;
    long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
    size_t quota = rc_host_cpu_quota("");
    return cores < 1 ? 1 : (int)((size_t)cores < quota ? (size_t)cores : quota);
}

/* Returns an errno. Workers block signals, which belong to the program's own threads. */
static int start_workers(rc_pool *pool, int count) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = 0;
    while (pool->worker_count < count) {
        failure = pthread_create(&pool->workers[pool->worker_count], NULL, serve, pool);
        if (failure)
            break;
        pthread_setname_np(pool->workers[pool->worker_count++], "rc-worker");
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

bool rc_pool_open(int threads, rc_pool **pool, rc_error *error) {
    if (threads < 0)
        return rc_fail(error, RC_ERROR_USAGE, "a pool cannot have %d threads", threads);
    if (threads == 0)
        threads = usable_cores();
    rc_pool *opened = calloc(1, sizeof *opened + (size_t)threads * sizeof(pthread_t));
    if (!opened)
        return rc_fail_memory(error);
    pthread_mutex_init(&opened->lock, NULL);
    pthread_cond_init(&opened->work_arrived, NULL);
    pthread_cond_init(&opened->worker_left, NULL);
    opened->owner = getpid();
    int failure = start_workers(opened, threads - 1);
    if (failure) {
        rc_pool_close(opened);
        return rc_fail(error, RC_ERROR_RESOURCE, "cannot start %d threads: %s", threads,
                       strerror(failure));
    }
    *pool = opened;
    return true;
}

void rc_pool_close(rc_pool *pool) {
    if (pool && pool->owner == getpid()) {
        pthread_mutex_lock(&pool->lock);
        pool->closing = true;
        pthread_cond_broadcast(&pool->work_arrived);
        pthread_mutex_unlock(&pool->lock);
        for (int i = 0; i < pool->worker_count; i++)
            pthread_join(pool->workers[i], NULL);
        pthread_cond_destroy(&pool->worker_left);
        pthread_cond_destroy(&pool->work_arrived);
        pthread_mutex_destroy(&pool->lock);
    }
    free(pool);
}

int rc_pool_threads(const rc_pool *pool) {
    return pool->worker_count + 1;
}

/* The link that points at `work`, or for NULL the list's end. */
static loop **link_to(rc_pool *pool, const loop *work) {
    loop **link = &pool->loops;
    while (*link && *link != work)
        link = &(*link)->next;
    return link;
}

void rc_pool_run(rc_pool *pool, int64_t count, int64_t grain, rc_pool_body *body, void *context) {
    if (count <= 0)
        return;
    loop work = {.body = body, .context = context, .count = count, .grain = grain > 0 ? grain : 1};
    work.runs = (count - 1) / work.grain + 1;
    if (work.runs == 1 || pool->worker_count == 0 || pool->owner != getpid()) {
        take_runs(&work);
        return;
    }

    pthread_mutex_lock(&pool->lock);
    *link_to(pool, NULL) = &work;
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->worker_count && i < work.runs - 1; i++)
        pthread_cond_signal(&pool->work_arrived);

    take_runs(&work);

    pthread_mutex_lock(&pool->lock);
    *link_to(pool, &work) = work.next;
    while (work.workers > 0)
        pthread_cond_wait(&pool->worker_left, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

typedef struct attempt {
    rc_pool_task *task;
    void *context;
    pthread_mutex_t lock; /* guards writing the rest */
    _Atomic int64_t failed;
    rc_error *error;
} attempt;

static void try_tasks(void *context, int64_t begin, int64_t end) {
    attempt *work = context;
    rc_error error;
    for (int64_t i = begin; i < end && i < work->failed; i++) {
        if (work->task(work->context, i, &error))
            continue;
        pthread_mutex_lock(&work->lock);
        if (i < work->failed) {
            work->failed = i;
            rc_error_set(work->error, error.status, "%s", error.message);
        }
        pthread_mutex_unlock(&work->lock);
    }
}

bool rc_pool_try(rc_pool *pool, int32_t count, rc_pool_task *task, void *context, int32_t *failed,
                 rc_error *error) {
    attempt work = {task, context, PTHREAD_MUTEX_INITIALIZER, count, error};
    rc_pool_run(pool, count, 1, try_tasks, &work);
    pthread_mutex_destroy(&work.lock);
    if (failed)
        *failed = (int32_t)work.failed;
    return work.failed == count;
}
