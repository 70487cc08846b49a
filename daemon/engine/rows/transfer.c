#include "daemon/engine/rows/transfer.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>

/* A smaller copy would leave the bus idle for much of its time. */
enum { PIECE_BYTES = 2 << 20, UPLOADED = -1 };

/* A task is enough reads to repay opening their file, but so few that all threads end together. */
enum { TASK_BYTES = 256 << 10, TASKS_FOR_A_THREAD = 4 };

typedef struct work {
    rc_engine *engine;
    const rc_transfer *transfer;
    size_t *task_starts; /* in the reads; and then their count */
    int32_t task_count;
    size_t piece_count;
    atomic_int *unread; /* for each piece, the reads into it that have not ended; or UPLOADED */
    pthread_mutex_t queue_lock; /* a queue takes one thread at a time */
} work;

static void cut_tasks(work *w) {
    const rc_transfer *t = w->transfer;
    size_t most = t->read_count / (size_t)rc_pool_threads(w->engine->pool) / TASKS_FOR_A_THREAD + 1;
    for (size_t next = 0; next < t->read_count; w->task_starts[++w->task_count] = next) {
        size_t bytes = rc_read_bytes(&t->reads[next++]);
        for (size_t taken = 1; taken < most && next < t->read_count; taken++, next++)
            if ((bytes += rc_read_bytes(&t->reads[next])) > TASK_BYTES)
                break;
    }
}

typedef struct pieces {
    size_t first, end;
} pieces;

static pieces pieces_of(const rc_transfer *t, const rc_read *read) {
    if (t->bytes == 0)
        return (pieces){0, 0};
    size_t at = (size_t)((const char *)read->out - t->from);
    return (pieces){at / PIECE_BYTES, (at + rc_read_bytes(read) - 1) / PIECE_BYTES + 1};
}

static bool upload(const work *w, size_t begin, size_t end, rc_error *error) {
    const rc_transfer *t = w->transfer;
    end = end < t->bytes ? end : t->bytes;
    return begin >= end || w->engine->device.backend->ops->copy(
                               t->queue, t->to + begin, t->from + begin, end - begin, error);
}

/* Neighbours go in one copy. */
static bool upload_whole_pieces(work *w, rc_error *error) {
    for (size_t first = 0, end = 0; first < w->piece_count; first = ++end) {
        while (end < w->piece_count && w->unread[end] == 0)
            w->unread[end++] = UPLOADED;
        if (!upload(w, first * PIECE_BYTES, end * PIECE_BYTES, error))
            return false;
    }
    return true;
}

static void announce_tasks(void *context, int64_t begin, int64_t end) {
    const work *w = context;
    if (!*w->engine->cancelled)
        rc_reads_prefetch(w->engine->store, w->transfer->reads + w->task_starts[begin],
                          w->task_starts[end] - w->task_starts[begin]);
}

static bool do_task(void *context, int64_t task, rc_error *error) {
    work *w = context;
    const rc_read *reads = w->transfer->reads + w->task_starts[task];
    size_t count = w->task_starts[task + 1] - w->task_starts[task];
    if (!rc_engine_goes_on(w->engine, error) || !rc_reads_do(w->engine->store, reads, count, error))
        return false;
    bool completed = false;
    for (const rc_read *read = reads; read < reads + count; read++)
        for (pieces p = pieces_of(w->transfer, read); p.first < p.end; p.first++)
            completed |= --w->unread[p.first] == 0;
    /* A reader never waits for the queue. Its piece then goes with the next. */
    if (!completed || pthread_mutex_trylock(&w->queue_lock) != 0)
        return true;
    bool ok = upload_whole_pieces(w, error);
    pthread_mutex_unlock(&w->queue_lock);
    return ok;
}

/* Of the whole process, since any thread may have read. */
static long blocks_from_disk(void) {
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage) == 0 ? usage.ru_inblock : 0;
}

static bool run(work *w, bool *cold, rc_error *error) {
    const rc_transfer *t = w->transfer;
    uint64_t bytes = 0;
    for (const rc_read *read = t->reads; read < t->reads + t->read_count; read++) {
        bytes += read->held ? 0 : rc_read_bytes(read);
        for (pieces p = pieces_of(t, read); p.first < p.end; p.first++)
            w->unread[p.first]++;
    }
    rc_meter_add(w->engine->meter, RC_COUNT_READ_BYTES, bytes);
    cut_tasks(w);
    /* Told of all reads at once, a disk is as busy as it can be however few the threads are. From
     * the page cache that would only cost time. */
    long blocks = blocks_from_disk();
    if (*cold && bytes > 0)
        rc_pool_run(w->engine->pool, w->task_count, 1, announce_tasks, w);
    bool ok = rc_pool_try(w->engine->pool, w->task_count, do_task, w, NULL, error);
    *cold = blocks_from_disk() != blocks;
    return ok && upload_whole_pieces(w, error);
}

bool rc_transfer_run(rc_engine *engine, const rc_transfer *transfer, bool *cold, rc_error *error) {
    work w = {engine, transfer, .queue_lock = PTHREAD_MUTEX_INITIALIZER};
    rc_meter_add(engine->meter, RC_COUNT_UPLOADED_BYTES, transfer->bytes);
    if (transfer->read_count == 0)
        return upload(&w, 0, transfer->bytes, error);
    rc_stage before = rc_meter_enter(engine->meter, RC_STAGE_READ);
    w.task_starts = calloc(transfer->read_count + 1, sizeof *w.task_starts);
    w.piece_count = (transfer->bytes + PIECE_BYTES - 1) / PIECE_BYTES;
    w.unread = calloc(w.piece_count + 1, sizeof *w.unread);
    bool ok = ((w.task_starts && w.unread) || rc_fail_memory(error)) && run(&w, cold, error);
    free(w.unread);
    free(w.task_starts);
    pthread_mutex_destroy(&w.queue_lock);
    rc_meter_enter(engine->meter, before);
    return ok;
}
