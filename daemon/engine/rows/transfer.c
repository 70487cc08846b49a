#include "daemon/engine/rows/transfer.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>

/* A smaller copy would leave the bus idle for much of its time. */
enum { BLOCK_BYTES = 2 << 20, UPLOADED = -1 };

/* A task is enough reads to repay opening their file, but so few that all threads end together. */
enum { TASK_BYTES = 256 << 10, TASKS_FOR_A_THREAD = 4 };

typedef struct transfer_state {
    rc_engine *engine;
    const rc_transfer *transfer;
    size_t *task_starts; /* in the reads; and then their count */
    int32_t task_count;
    size_t block_count;
    atomic_int *unread; /* for each block, the reads into it that have not ended; or UPLOADED */
    pthread_mutex_t queue_lock; /* a queue takes one thread at a time */
} transfer_state;

static void cut_tasks(transfer_state *w) {
    const rc_transfer *t = w->transfer;
    size_t most = t->read_count / (size_t)rc_pool_threads(w->engine->pool) / TASKS_FOR_A_THREAD + 1;
    for (size_t next = 0; next < t->read_count; w->task_starts[++w->task_count] = next) {
        size_t bytes = rc_read_bytes(&t->reads[next++]);
        for (size_t taken = 1; taken < most && next < t->read_count; taken++, next++)
            if ((bytes += rc_read_bytes(&t->reads[next])) > TASK_BYTES)
                break;
    }
}

typedef struct block_range {
    size_t first, end;
} block_range;

static block_range blocks_of(const rc_transfer *t, const rc_read *read) {
    if (t->bytes == 0)
        return (block_range){0, 0};
    size_t at = (size_t)((const char *)read->out - t->from);
    return (block_range){at / BLOCK_BYTES, (at + rc_read_bytes(read) - 1) / BLOCK_BYTES + 1};
}

static bool upload(const transfer_state *w, size_t begin, size_t end, rc_error *error) {
    const rc_transfer *t = w->transfer;
    end = end < t->bytes ? end : t->bytes;
    return begin >= end || w->engine->device.backend->ops->copy(
                               t->queue, t->to + begin, t->from + begin, end - begin, error);
}

/* Neighbours go in one copy. */
static bool upload_whole_blocks(transfer_state *w, rc_error *error) {
    for (size_t first = 0, end = 0; first < w->block_count; first = ++end) {
        while (end < w->block_count && w->unread[end] == 0)
            w->unread[end++] = UPLOADED;
        if (!upload(w, first * BLOCK_BYTES, end * BLOCK_BYTES, error))
            return false;
    }
    return true;
}

static void prefetch_tasks(void *context, int64_t begin, int64_t end) {
    const transfer_state *w = context;
    if (!*w->engine->cancelled)
        rc_reads_prefetch(w->engine->store, w->transfer->reads + w->task_starts[begin],
                          w->task_starts[end] - w->task_starts[begin]);
}

static bool do_task(void *context, int64_t task, rc_error *error) {
    transfer_state *w = context;
    const rc_read *reads = w->transfer->reads + w->task_starts[task];
    size_t count = w->task_starts[task + 1] - w->task_starts[task];
    if (!rc_engine_goes_on(w->engine, error) || !rc_reads_do(w->engine->store, reads, count, error))
        return false;
    bool completed = false;
    for (const rc_read *read = reads; read < reads + count; read++)
        for (block_range p = blocks_of(w->transfer, read); p.first < p.end; p.first++)
            completed |= --w->unread[p.first] == 0;
    /* A reader never waits for the queue. Its block then goes with the next. */
    if (!completed || pthread_mutex_trylock(&w->queue_lock) != 0)
        return true;
    bool ok = upload_whole_blocks(w, error);
    pthread_mutex_unlock(&w->queue_lock);
    return ok;
}

/* Of the whole process, since any thread may have read. */
static long disk_reads(void) {
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage) == 0 ? usage.ru_inblock : 0;
}

static bool run(transfer_state *w, bool *cold, rc_error *error) {
    const rc_transfer *t = w->transfer;
    uint64_t bytes = 0;
    for (const rc_read *read = t->reads; read < t->reads + t->read_count; read++) {
        bytes += read->held ? 0 : rc_read_bytes(read);
        for (block_range p = blocks_of(t, read); p.first < p.end; p.first++)
            w->unread[p.first]++;
    }
    rc_meter_add(w->engine->meter, RC_COUNT_READ_BYTES, bytes);
    cut_tasks(w);
    /* Told of all reads at once, a disk is as busy as it can be however few the threads are. From
     * the page cache that would only cost time. */
    long reads_before = disk_reads();
    if (*cold && bytes > 0)
        rc_pool_run(w->engine->pool, w->task_count, 1, prefetch_tasks, w);
    bool ok = rc_pool_try(w->engine->pool, w->task_count, do_task, w, NULL, error);
    *cold = disk_reads() != reads_before;
    return ok && upload_whole_blocks(w, error);
}

bool rc_transfer_run(rc_engine *engine, const rc_transfer *transfer, bool *cold, rc_error *error) {
    transfer_state w = {engine, transfer, .queue_lock = PTHREAD_MUTEX_INITIALIZER};
    rc_meter_add(engine->meter, RC_COUNT_UPLOADED_BYTES, transfer->bytes);
    if (transfer->read_count == 0)
        return upload(&w, 0, transfer->bytes, error);
    rc_phase before = rc_meter_enter(engine->meter, RC_PHASE_READ);
    w.task_starts = calloc(transfer->read_count + 1, sizeof *w.task_starts);
    w.block_count = (transfer->bytes + BLOCK_BYTES - 1) / BLOCK_BYTES;
    w.unread = calloc(w.block_count + 1, sizeof *w.unread);
    bool ok = ((w.task_starts && w.unread) || rc_fail_memory(error)) && run(&w, cold, error);
    free(w.unread);
    free(w.task_starts);
    pthread_mutex_destroy(&w.queue_lock);
    rc_meter_enter(engine->meter, before);
    return ok;
}
