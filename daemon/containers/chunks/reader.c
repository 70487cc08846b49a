#include "daemon/containers/chunks/reader.h"

#include "daemon/base/fault.h"
#include "daemon/containers/chunks/cache.h"
#include "daemon/files/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

bool rc_chunk_reader_open(rc_chunk_reader *reader, rc_error *error) {
    reader->fd = -1;
    return reader->source->open(reader, error);
}

bool rc_chunk_reader_close(rc_chunk_reader *reader, bool ok, rc_error *error) {
    ok = reader->source->check(reader, error) && ok;
    if (reader->fd >= 0)
        close(reader->fd);
    if (reader->addresses)
        rc_chunk_cache_return(reader->store->chunks, reader->addresses);
    free(reader->stored.data);
    rc_coder_close(&reader->coder);
    return ok;
}

/* Where the file has the chunk as whole rows without a filter; or -1. */
static int64_t verbatim_at(const rc_chunk_reader *reader, int64_t number) {
    const rc_chunking *chunking = reader->chunking;
    bool verbatim = reader->addresses && chunking->pipeline.count == 0 && chunking->columns == 1 &&
                    rc_chunking_slice(chunking) == rc_chunking_row_bytes(chunking) &&
                    reader->addresses[number].size == chunking->bytes;
    return verbatim ? reader->addresses[number].offset : -1;
}

/* Linux cuts each request down to the disk's read-ahead, which may be as small as this. */
enum { PREFETCH_BYTES = 128 << 10 };

void rc_bytes_prefetch(int fd, int64_t offset, int64_t size) {
    for (; size > 0; offset += PREFETCH_BYTES, size -= PREFETCH_BYTES)
        posix_fadvise(fd, offset, size < PREFETCH_BYTES ? size : PREFETCH_BYTES,
                      POSIX_FADV_WILLNEED);
}

void rc_chunks_prefetch(const rc_chunk_reader *reader, int64_t first, int64_t count) {
    const rc_chunking *chunking = reader->chunking;
    int64_t height = chunking->chunk[0], slice = (int64_t)rc_chunking_slice(chunking);
    for (int64_t row = first, rows; reader->addresses && row < first + count; row += rows) {
        int64_t number = row / height * chunking->columns;
        int64_t offset = verbatim_at(reader, number);
        rows = height - row % height < first + count - row ? height - row % height
                                                           : first + count - row;
        if (offset >= 0)
            rc_bytes_prefetch(reader->fd, offset + row % height * slice, rows * slice);
        for (int64_t column = 0; offset < 0 && column < chunking->columns; column++) {
            rc_chunk_address at = reader->addresses[number + column];
            rc_bytes_prefetch(reader->fd, at.offset, at.size);
        }
    }
}

bool rc_chunk_fail(const rc_chunk_reader *reader, int64_t number, const char *reason,
                   rc_error *error) {
    const rc_chunking *chunking = reader->chunking;
    int64_t first = number / chunking->columns * chunking->chunk[0];
    int64_t left = chunking->extent[0] - first;
    if (reason == rc_filter_no_memory)
        return rc_fail_memory(error);
    reader->source->blame(reader, first, left < chunking->chunk[0] ? left : chunking->chunk[0],
                          reason, error);
    return false;
}

bool rc_chunk_fetch(rc_chunk_reader *reader, int64_t number, rc_stored_chunk *chunk,
                    rc_error *error) {
    *chunk = (rc_stored_chunk){.number = number};
    rc_chunk_address at = reader->addresses ? reader->addresses[number] : (rc_chunk_address){0};
    if (at.size == 0)
        return reader->source->fetch(reader, chunk, error);
    uint8_t *bytes = rc_scratch_reserve(&reader->stored, at.size);
    const char *fault = bytes ? rc_file_read(reader->path, reader->fd, bytes, at.size, at.offset)
                              : rc_filter_no_memory;
    *chunk = (rc_stored_chunk){number, {bytes, at.size}, at.skipped};
    return !fault || rc_chunk_fail(reader, number, fault, error);
}

bool rc_chunk_decode(rc_chunk_reader *reader, const rc_stored_chunk *chunk, uint8_t *out,
                     rc_error *error) {
    if (!chunk->bytes.data)
        return reader->source->fill(reader, chunk->number, out, error);
    const rc_chunking *chunking = reader->chunking;
    const char *fault = rc_pipeline_decode(&reader->coder, &chunking->pipeline, chunk->skipped,
                                           chunk->bytes, out, chunking->bytes);
    return !fault || rc_chunk_fail(reader, chunk->number, fault, error);
}

/* Less than this is not worth waking another thread for. */
enum { TASK_BYTES = 512 << 10, MOST_DEFERRED = 64 };

/* Rows that follow each other in one slab, and in the result. */
typedef struct slab_run {
    int32_t row, count, position;
} slab_run;

typedef struct slab {
    const slab_run *runs;
    int32_t run_count;
    int32_t rows; /* that its runs want */
} slab;

typedef struct chunk_job {
    const rc_chunk_reader *closed;
    const rc_chunking *chunking;
    const slab *slabs;
    uint8_t *out;
    rc_first_fault fault;
} chunk_job;

typedef struct chunk_worker {
    const chunk_job *job;
    rc_chunk_reader reader;
    rc_scratch chunk;
    bool deferred; /* the last chunk was left for later, since another thread is inflating it */
} chunk_worker;

static bool read_chunk(chunk_worker *w, int64_t number, uint8_t *out, rc_error *error) {
    rc_stored_chunk stored;
    return out ? rc_chunk_fetch(&w->reader, number, &stored, error) &&
                     rc_chunk_decode(&w->reader, &stored, out, error)
               : rc_fail_memory(error);
}

static void spread(const chunk_job *job, const slab *from, int64_t column, const uint8_t *chunk) {
    const rc_chunking *chunking = job->chunking;
    size_t row_bytes = rc_chunking_row_bytes(chunking);
    for (const slab_run *r = from->runs; r < from->runs + from->run_count; r++)
        rc_chunking_to_rows(chunking, column,
                            chunk + r->row % chunking->chunk[0] * rc_chunking_slice(chunking),
                            r->count, job->out + r->position * row_bytes);
}

static bool read_verbatim(const chunk_worker *w, const slab *from, int64_t offset,
                          rc_error *error) {
    const rc_chunk_reader *reader = &w->reader;
    size_t row_bytes = rc_chunking_row_bytes(reader->chunking);
    for (const slab_run *r = from->runs; r < from->runs + from->run_count; r++) {
        const char *fault = rc_file_read(
            reader->path, reader->fd, w->job->out + r->position * row_bytes, r->count * row_bytes,
            offset + r->row % reader->chunking->chunk[0] * (int64_t)row_bytes);
        if (fault) {
            reader->source->blame(reader, r->row, r->count, fault, error);
            return false;
        }
    }
    return true;
}

static bool do_task(chunk_worker *w, int64_t task, bool wait, rc_error *error) {
    const chunk_job *job = w->job;
    const rc_chunking *chunking = job->chunking;
    const slab *from = &job->slabs[task / chunking->columns];
    int32_t height = chunking->chunk[0], first = from->runs->row / height * height;
    int64_t column = task % chunking->columns, number = first / height * chunking->columns + column;
    size_t row_bytes = rc_chunking_row_bytes(chunking);
    w->deferred = false;
    int64_t offset = verbatim_at(&w->reader, number);
    if (offset >= 0)
        return read_verbatim(w, from, offset, error);
    if (from->run_count == 1 && from->rows == height && chunking->columns == 1 &&
        rc_chunking_slice(chunking) == row_bytes)
        return read_chunk(w, number, job->out + from->runs->position * row_bytes, error);
    if (from->rows >= height || from->rows >= chunking->extent[0] - first) {
        bool ok = read_chunk(w, number, rc_scratch_reserve(&w->chunk, chunking->bytes), error);
        if (ok)
            spread(job, from, column, w->chunk.data);
        return ok;
    }
    /* The next read is likely to want the rows that this one does not. */
    rc_chunk_cache *cache = w->reader.store->chunks;
    rc_chunk_cache_key key = {chunking->identity, number};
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
    chunk_job *job = context;
    chunk_worker w = {job, .reader = *job->closed};
    rc_error error;
    int64_t later[MOST_DEFERRED];
    int later_count = 0;
    bool ok = rc_chunk_reader_open(&w.reader, &error);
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
    int32_t x = ((const slab_run *)a)->row, y = ((const slab_run *)b)->row;
    return (x > y) - (x < y);
}

/* Returns the number of slabs. */
static int64_t cut_into_slabs(int32_t height, int32_t first_row, rc_rows rows, slab_run *runs,
                              slab *slabs) {
    size_t run_count = 0;
    for (int32_t done = 0; done < rows.count; done += runs[run_count++].count) {
        int32_t row = first_row + rc_rows_at(rows, done);
        runs[run_count] =
            (slab_run){row, rc_rows_run(rc_rows_part(rows, done, height - row % height), 0), done};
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

bool rc_chunks_read_rows(const rc_chunk_reader *closed, int32_t first_row, rc_rows rows,
                         uint8_t *out, rc_error *error) {
    const rc_chunking *chunking = closed->chunking;
    size_t most = (size_t)(rows.list ? rows.count : rows.count / chunking->chunk[0]) + 2;
    slab_run *runs = malloc(most * sizeof *runs);
    slab *slabs = malloc(most * sizeof *slabs);
    chunk_job job = {closed, chunking, slabs, out, {.error = error}};
    bool ok = (runs && slabs) || rc_fail_memory(error);
    if (ok)
        rc_store_run(closed->store,
                     cut_into_slabs(chunking->chunk[0], first_row, rows, runs, slabs) *
                         chunking->columns,
                     (int64_t)(TASK_BYTES / chunking->bytes) + 1, do_tasks, &job);
    free(slabs);
    free(runs);
    return ok && !job.fault.failed;
}
