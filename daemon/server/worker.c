#include "daemon/server/worker.h"

#include "daemon/base/log.h"

#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Most low-dimensional datasets load whole in this time, far sooner than batches could stream. */
static const double head_start_seconds = 0.1;

struct rc_worker {
    rc_engine *engine;
    const rc_wire_open *request;
    const char *label;
    uv_async_t *wake;
    pthread_t thread;
    rc_progress progress; /* `cancelled` also stops the worker */
    rc_meter meter;
    rc_error error;
    rc_measured measured;
    struct timespec cpu_seen; /* by the loop */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    rc_fill *waiting;
    bool resting;
    atomic_bool must_measure; /* set under the lock */
    rc_worker_news news;
};

static void append(rc_fill **list, rc_fill *fills) {
    while (*list)
        list = &(*list)->next;
    *list = fills;
}

static rc_fill *take(rc_fill **list, uint32_t most) {
    rc_fill *taken = *list, **end = &taken;
    for (; *end && most > 0; most--)
        end = &(*end)->next;
    *list = *end;
    *end = NULL;
    return taken;
}

/* Returns NULL when the worker should warm the cache, measure or stop. */
static rc_fill *await_work(rc_worker *worker, rc_feed *feed) {
    rc_fill *fills = NULL;
    pthread_mutex_lock(&worker->lock);
    while (!worker->progress.cancelled && (!worker->waiting || worker->resting) &&
           !worker->must_measure && !rc_feed_can_warm(feed))
        pthread_cond_wait(&worker->changed, &worker->lock);
    if (!worker->progress.cancelled && !worker->resting && worker->waiting)
        fills = take(&worker->waiting, rc_feed_burst(feed));
    pthread_mutex_unlock(&worker->lock);
    return fills;
}

/* After a fault in a kernel, CUDA refuses all further work until the process has ended. Clients see
 * the daemon die, and resume on its successor. An error would end their runs, and winding up could
 * hang in a driver that has failed. */
static void exit_if_device_has_failed(const rc_worker *worker) {
    rc_error fault;
    rc_backend *device = worker->engine->device.backend;
    if (device->ops->check(device, &fault))
        return;
    rc_log("exiting, since the device has failed and only a new process can use it: %s",
           fault.message);
    _exit(EXIT_FAILURE);
}

static void report(rc_worker *worker, rc_fill *fills, bool ok) {
    if (!ok)
        exit_if_device_has_failed(worker);
    pthread_mutex_lock(&worker->lock);
    append(ok ? &worker->news.filled : &worker->news.failed, fills);
    worker->resting = !ok;
    pthread_mutex_unlock(&worker->lock);
    uv_async_send(worker->wake);
}

static void fill_burst(rc_worker *worker, rc_feed *feed, rc_fill *fills) {
    bool ok = rc_feed_fill(feed, fills, &worker->error);
    /* One by one, so that a fault in the data shows at its own batch, whatever the burst's size. */
    while (!ok && worker->error.status == RC_ERROR_DATA && fills->next) {
        rc_fill *first = take(&fills, 1);
        if (!rc_feed_fill(feed, first, &worker->error)) {
            first->next = fills;
            fills = first;
            break;
        }
        report(worker, first, true);
    }
    report(worker, fills, ok);
}

static void measure(rc_worker *worker, rc_feed *feed) {
    worker->progress.total = 0;
    if (!rc_feed_statistics(feed, &worker->measured.json, &worker->measured.error))
        worker->measured.json = NULL;
    pthread_mutex_lock(&worker->lock);
    worker->news.measured = &worker->measured;
    pthread_mutex_unlock(&worker->lock);
    uv_async_send(worker->wake);
}

/* Warming gets all idle time, and otherwise as much as the batches do: a trainer that is never
 * satisfied must not keep the cache empty. */
static void serve(rc_worker *worker, rc_feed *feed) {
    double warm_until = rc_seconds() + head_start_seconds;
    while (!worker->progress.cancelled) {
        bool warming_is_due = rc_seconds() < warm_until && rc_feed_can_warm(feed);
        rc_fill *fills = warming_is_due ? NULL : await_work(worker, feed);
        if (fills) {
            double start = rc_seconds();
            fill_burst(worker, feed, fills);
            warm_until = 2 * rc_seconds() - start;
        } else if (atomic_exchange(&worker->must_measure, false)) {
            measure(worker, feed);
        } else if (!worker->progress.cancelled) {
            rc_feed_warm(feed);
        }
    }
}

/* Or each of malloc's arenas would stay as large as it has ever been. Trimming locks them all, so
 * one thread does it for all that ask meanwhile. */
static void trim_heap(void) {
#ifdef __GLIBC__
    static atomic_uint asked;
    if (asked++ == 0)
        for (unsigned seen = 1; seen > 0; seen = atomic_fetch_sub(&asked, seen) - seen)
            malloc_trim(0);
#endif
}

static void *run(void *context) {
    rc_worker *worker = context;
    rc_feed *feed = NULL;
    bool opened = rc_feed_open(worker->engine, worker->request, worker->label, &worker->progress,
                               &worker->meter, &feed, &worker->error);
    if (opened) {
        pthread_mutex_lock(&worker->lock);
        worker->news.feed = feed;
        pthread_mutex_unlock(&worker->lock);
        uv_async_send(worker->wake);
        serve(worker, feed);
        rc_feed_close(feed);
    } else {
        exit_if_device_has_failed(worker);
    }
    trim_heap();
    pthread_mutex_lock(&worker->lock);
    worker->news.feed = NULL;
    worker->news.ended = true;
    pthread_mutex_unlock(&worker->lock);
    uv_async_send(worker->wake);
    return NULL;
}

static void destroy(rc_worker *worker) {
    pthread_cond_destroy(&worker->changed);
    pthread_mutex_destroy(&worker->lock);
    free(worker);
}

bool rc_worker_start(rc_engine *engine, const rc_wire_open *request, const char *label,
                     uv_async_t *wake, rc_worker **started, rc_error *error) {
    rc_worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return rc_fail_memory(error);
    worker->engine = engine;
    worker->request = request;
    worker->label = label;
    worker->wake = wake;
    worker->news.error = &worker->error;
    pthread_mutex_init(&worker->lock, NULL);
    pthread_cond_init(&worker->changed, NULL);
    int fault = pthread_create(&worker->thread, NULL, run, worker);
    if (fault) {
        destroy(worker);
        return rc_fail(error, RC_ERROR_RESOURCE, "cannot start a thread: %s", strerror(fault));
    }
    *started = worker;
    return true;
}

static void signal_and_unlock(rc_worker *worker) {
    pthread_cond_signal(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
}

void rc_worker_submit(rc_worker *worker, rc_fill *fills) {
    pthread_mutex_lock(&worker->lock);
    append(&worker->waiting, fills);
    signal_and_unlock(worker);
}

void rc_worker_measure(rc_worker *worker) {
    pthread_mutex_lock(&worker->lock);
    worker->must_measure = true;
    signal_and_unlock(worker);
}

rc_fill *rc_worker_take_back(rc_worker *worker) {
    pthread_mutex_lock(&worker->lock);
    rc_fill *fills = take(&worker->waiting, UINT32_MAX);
    pthread_mutex_unlock(&worker->lock);
    return fills;
}

rc_worker_news rc_worker_look(rc_worker *worker) {
    pthread_mutex_lock(&worker->lock);
    rc_worker_news news = worker->news;
    worker->news.filled = worker->news.failed = NULL;
    worker->news.measured = NULL;
    pthread_mutex_unlock(&worker->lock);
    return news;
}

void rc_worker_resume(rc_worker *worker) {
    pthread_mutex_lock(&worker->lock);
    worker->resting = false;
    signal_and_unlock(worker);
}

const rc_progress *rc_worker_progress(const rc_worker *worker) {
    return &worker->progress;
}

const rc_meter *rc_worker_meter(const rc_worker *worker) {
    return &worker->meter;
}

bool rc_worker_has_run(rc_worker *worker) {
    struct timespec before = worker->cpu_seen, *now = &worker->cpu_seen;
    clockid_t clock;
    return pthread_getcpuclockid(worker->thread, &clock) != 0 || clock_gettime(clock, now) != 0 ||
           now->tv_sec != before.tv_sec || now->tv_nsec != before.tv_nsec;
}

void rc_worker_stop(rc_worker *worker) {
    pthread_mutex_lock(&worker->lock);
    worker->progress.cancelled = true;
    signal_and_unlock(worker);
}

void rc_worker_free(rc_worker *worker) {
    pthread_join(worker->thread, NULL);
    destroy(worker);
}
