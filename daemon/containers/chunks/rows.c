/* Reads rows out of chunks, on all threads. A chunk of which only some rows are wanted goes into
 * the chunk cache, since the next read is likely to want the others. */
#include "daemon/base/fault.h"
#include "daemon/containers/chunks/chunks.h"

#include <stdlib.h>

/* Less than this is not worth waking another thread for. */
enum { TASK_BYTES = 512 << 10, MOST_DEFERRED = 64 };

/* Rows that follow each other in one slab, and in the result. */
typedef struct run {
    int32_t row, count, place;
} run;

typedef struct slab {
    const run *runs;
    int32_t run_count;
    int32_t rows; /* that its runs want */
} slab;

typedef struct reading {
    rc_store *store;
    const rc_array *array;
    const slab *slabs;
    uint8_t *out;
    rc_first_fault fault;
} reading;

typedef struct worker {
    const reading *job;
    rc_chunk_reader reader;
    rc_scratch chunk;
    bool deferred; /* the last chunk was left for later, since another thread is inflating it */
} worker;

static bool read_chunk(worker *w, int64_t number, uint8_t *out, rc_error *error) {
    rc_stored_chunk stored;
    return out ? rc_chunk_fetch(&w->reader, number, &stored, error) &&
                     rc_chunk_decode(&w->reader, &stored, out, error)
               : rc_fail_memory(error);
}

static void spread(const reading *job, const slab *from, int64_t column, const uint8_t *chunk) {
    const rc_chunking *chunking = job->array->chunking;
    for (const run *r = from->runs; r < from->runs + from->run_count; r++)
        rc_chunking_to_rows(chunking, column,
                            chunk + r->row % chunking->chunk[0] * rc_chunking_slice(chunking),
                            r->count, job->out + r->place * rc_row_bytes(&job->array->row));
}

static bool read_verbatim(const worker *w, const slab *from, int64_t offset, rc_error *error) {
    const rc_array *array = w->job->array;
    size_t row_bytes = rc_row_bytes(&array->row);
    for (const run *r = from->runs; r < from->runs + from->run_count; r++) {
        const char *fault = rc_file_read(
            array->holder->path, w->reader.fd, w->job->out + r->place * row_bytes,
            r->count * row_bytes, offset + r->row % array->chunking->chunk[0] * (int64_t)row_bytes);
        if (fault)
            return rc_rows_fail(array, r->row, r->count, fault, error);
    }
    return true;
}

static bool do_task(worker *w, int64_t task, bool wait, rc_error *error) {
    const reading *job = w->job;
    const rc_chunking *chunking = job->array->chunking;
    const slab *from = &job->slabs[task / chunking->columns];
    int32_t height = chunking->chunk[0], first = from->runs->row / height * height;
    int64_t column = task % chunking->columns, number = first / height * chunking->columns + column;
    size_t row_bytes = rc_row_bytes(&job->array->row);
    w->deferred = false;
    int64_t offset = rc_chunk_verbatim_at(&w->reader, number);
    if (offset >= 0)
        return read_verbatim(w, from, offset, error);
    if (from->run_count == 1 && from->rows == height && chunking->columns == 1 &&
        rc_chunking_slice(chunking) == row_bytes)
        return read_chunk(w, number, job->out + from->runs->place * row_bytes, error);
    if (from->rows >= height || from->rows >= chunking->extent[0] - first) {
        bool ok = read_chunk(w, number, rc_scratch_reserve(&w->chunk, chunking->bytes), error);
        if (ok)
            spread(job, from, column, w->chunk.data);
        return ok;
    }
    rc_chunk_cache *cache = rc_store_chunk_cache(job->store);
    rc_chunk_cache_key key = {{chunking->identity[0], chunking->identity[1]}, number};
    void *chunk;
    rc_chunk_cache_answer answer = rc_chunk_cache_borrow(cache, key, chunking->bytes, wait, &chunk);
    w->deferred = answer == RC_CHUNK_CACHE_BUSY;
    if (!chunk)
        return w->deferred || rc_fail_memory(error);
    bool ok = answer == RC_CHUNK_CACHE_READY || read_chunk(w, number, chunk, error);
    if (ok && answer == RC_CHUNK_CACHE_EMPTY)
        rc_chunk_cache_filled(cache, chunk);
    if (ok)
        spread(job, from, column, chunk);
    rc_chunk_cache_return(cache, chunk);
    return ok;
}

/* Threads that want the same chunks leapfrog each other, and do not queue behind the first. */
static void do_tasks(void *context, int64_t begin, int64_t end) {
    reading *job = context;
    worker w = {.job = job};
    rc_error error;
    int64_t later[MOST_DEFERRED];
    int later_count = 0;
    bool ok = rc_chunk_reader_open(&w.reader, job->store, job->array, &error);
    for (int64_t task = begin; ok && task < end && !job->fault.failed; task++) {
        ok = do_task(&w, task, later_count == MOST_DEFERRED, &error);
        if (w.deferred)
            later[later_count++] = task;
    }
    for (int i = 0; ok && i < later_count; i++)
        ok = do_task(&w, later[i], true, &error);
    free(w.chunk.data);
    if (!rc_chunk_reader_close(&w.reader, ok, &error))
        rc_first_fault_set(&job->fault, &error);
}

static int compare_runs(const void *a, const void *b) {
    int32_t x = ((const run *)a)->row, y = ((const run *)b)->row;
    return (x > y) - (x < y);
}

/* Returns the number of slabs. */
static int64_t cut_into_slabs(const rc_array *array, rc_rows rows, run *runs, slab *slabs) {
    int32_t height = array->chunking->chunk[0];
    size_t run_count = 0;
    for (int32_t done = 0; done < rows.count; done += runs[run_count++].count) {
        int32_t row = array->first_row + rc_rows_at(rows, done);
        runs[run_count] =
            (run){row, rc_rows_run(rc_rows_part(rows, done, height - row % height), 0), done};
    }
    if (rows.list)
        qsort(runs, run_count, sizeof *runs, compare_runs);
    int64_t count = 0;
    for (size_t i = 0; i < run_count; i++) {
        if (i == 0 || runs[i].row / height != runs[i - 1].row / height)
            slabs[count++] = (slab){.runs = &runs[i]};
        slabs[count - 1].run_count++;
        slabs[count - 1].rows += runs[i].count;
    }
    return count;
}

bool rc_chunks_read_rows(rc_store *store, const rc_array *array, rc_rows rows, uint8_t *out,
                         rc_error *error) {
    const rc_chunking *chunking = array->chunking;
    size_t most = (size_t)(rows.list ? rows.count : rows.count / chunking->chunk[0]) + 2;
    run *runs = malloc(most * sizeof *runs);
    slab *slabs = malloc(most * sizeof *slabs);
    reading job = {store, array, slabs, out, {.error = error}};
    bool ok = (runs && slabs) || rc_fail_memory(error);
    if (ok)
        rc_store_run(store, cut_into_slabs(array, rows, runs, slabs) * chunking->columns,
                     (int64_t)(TASK_BYTES / chunking->bytes) + 1, do_tasks, &job);
    free(slabs);
    free(runs);
    return ok && !job.fault.failed;
}
