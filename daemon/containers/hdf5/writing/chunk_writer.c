/* Makes a sink's chunks outside the library, which then only has to place them. */
#include "daemon/base/fault.h"
#include "daemon/containers/hdf5/chunk_source.h"
#include "daemon/containers/hdf5/locator.h"
#include "daemon/containers/hdf5/writing/writing.h"

#include <stdlib.h>
#include <string.h>

/* Chunks are placed in batches: the library is then taken seldom, and the disk gets long writes. */
enum { TASK_BYTES = 512 << 10, BATCH_BYTES = 512 << 10, BATCH_CHUNKS = 64 };

typedef struct made_chunk {
    rc_stored_chunk stored;
    int64_t address; /* -1 if HDF5 has written it after all */
} made_chunk;

typedef struct chunk_writer {
    const rc_sink *sink;
    rc_coder coder;
    rc_scratch chunk, batch;
    made_chunk made[BATCH_CHUNKS]; /* their bytes lie in `batch`, one after another */
    int count;
    size_t bytes;
} chunk_writer;

static bool find_addresses(chunk_writer *w, rc_error *error) {
    const rc_sink *sink = w->sink;
    rc_write_driver *driver = sink->replica->driver;
    bool ok = true;
    rc_hdf5_lock();
    for (made_chunk *m = w->made; ok && m < w->made + w->count; m++) {
        hsize_t origin[H5S_MAX_RANK];
        rc_hdf5_chunk_origin(sink->chunking, m->stored.number, origin);
        driver->held_back = m->stored.bytes;
        driver->address = -1;
        ok = H5Dwrite_chunk(sink->dataset, H5P_DEFAULT, m->stored.skipped, origin,
                            m->stored.bytes.size, m->stored.bytes.data) >= 0 ||
             rc_writing_fail(sink->replica, sink->path, error);
        m->address = driver->address;
    }
    driver->held_back = (rc_span){0};
    rc_hdf5_unlock();
    return ok;
}

static bool write_batch(chunk_writer *w, rc_error *error) {
    bool ok = w->count == 0 || find_addresses(w, error);
    for (const made_chunk *m = w->made, *next; ok && m < w->made + w->count; m = next) {
        rc_span run = m->stored.bytes;
        for (next = m + 1; m->address >= 0 && next < w->made + w->count &&
                           next->address == m->address + (int64_t)run.size;
             next++)
            run.size += next->stored.bytes.size;
        if (m->address >= 0)
            rc_write_driver_write(w->sink->replica->driver, run, m->address);
    }
    w->count = 0;
    w->bytes = 0;
    return ok && rc_writing_check(w->sink->replica, error);
}

static bool place(chunk_writer *w, rc_stored_chunk chunk, rc_error *error) {
    size_t size = chunk.bytes.size;
    if ((w->count == BATCH_CHUNKS || w->bytes + size > BATCH_BYTES) && !write_batch(w, error))
        return false;
    if (!rc_scratch_reserve(&w->batch, size > BATCH_BYTES ? size : BATCH_BYTES))
        return rc_fail_memory(error);
    chunk.bytes.data = memcpy(w->batch.data + w->bytes, chunk.bytes.data, size);
    w->made[w->count++].stored = chunk;
    w->bytes += size;
    return true;
}

static bool encode_and_place(chunk_writer *w, int64_t number, rc_error *error) {
    const rc_sink *sink = w->sink;
    rc_span bytes = {w->chunk.data, sink->chunking->bytes};
    const char *fault = rc_pipeline_encode(&w->coder, &sink->chunking->pipeline, &bytes);
    return fault ? rc_fail(error, RC_ERROR_RESOURCE, "cannot write %s into %s: %s", sink->path,
                           sink->replica->output->path, fault)
                 : place(w, (rc_stored_chunk){number, bytes, 0}, error);
}

static bool close_writer(chunk_writer *w, bool ok, rc_error *error) {
    ok = ok && write_batch(w, error);
    rc_coder_close(&w->coder);
    free(w->chunk.data);
    free(w->batch.data);
    return ok;
}

static int32_t rows_in_slab(const rc_sink *sink, int64_t slab) {
    int64_t left = sink->rows - slab * sink->slab_rows;
    return (int32_t)(left < sink->slab_rows ? left : sink->slab_rows);
}

typedef struct tiling {
    const rc_sink *sink;
    int64_t first_slab;
    const uint8_t *rows;
    rc_first_fault fault;
} tiling;

static void write_tiles(void *context, int64_t begin, int64_t end) {
    tiling *job = context;
    const rc_sink *sink = job->sink;
    const rc_chunking *chunking = sink->chunking;
    chunk_writer w = {.sink = sink};
    rc_error error;
    bool ok = rc_scratch_reserve(&w.chunk, chunking->bytes) || rc_fail_memory(&error);
    for (int64_t task = begin; ok && task < end && !job->fault.failed; task++) {
        int64_t slab = task / chunking->columns;
        memset(w.chunk.data, 0, chunking->bytes); /* for what lies beyond an edge */
        rc_chunking_from_rows(chunking, task % chunking->columns,
                              job->rows + slab * sink->slab_rows * sink->row_bytes,
                              rows_in_slab(sink, job->first_slab + slab), w.chunk.data);
        ok = encode_and_place(&w, job->first_slab * chunking->columns + task, &error);
    }
    if (!close_writer(&w, ok, &error))
        rc_first_fault_set(&job->fault, &error);
}

bool rc_chunks_write_rows(const rc_sink *sink, int32_t first, int32_t count, const uint8_t *rows,
                          rc_error *error) {
    tiling job = {sink, first / sink->slab_rows, rows, {.error = error}};
    int64_t slabs = ((int64_t)count + sink->slab_rows - 1) / sink->slab_rows;
    rc_store_run(sink->replica->store, slabs * sink->chunking->columns,
                 (int64_t)(TASK_BYTES / sink->chunking->bytes) + 1, write_tiles, &job);
    return !job.fault.failed;
}

bool rc_chunks_are_alike(const rc_array *a, const rc_array *b) {
    const rc_chunking *x = rc_locator_of(a)->chunking, *y = rc_locator_of(b)->chunking;
    size_t later_axes = x ? (size_t)(x->rank - 1) * sizeof *x->chunk : 0;
    return x && y && x->rank == y->rank && x->element == y->element &&
           memcmp(x->chunk + 1, y->chunk + 1, later_axes) == 0 &&
           memcmp(x->extent + 1, y->extent + 1, later_axes) == 0 &&
           memcmp(&x->pipeline, &y->pipeline, sizeof x->pipeline) == 0;
}

int64_t rc_sink_columns(const rc_sink *sink) {
    return sink->chunking->columns;
}

size_t rc_sink_chunk_bytes(const rc_sink *sink) {
    return sink->chunking->bytes;
}

/* Holds the one source chunk that was last needed: rows are mostly wanted in order. */
typedef struct column_copier {
    chunk_writer writer;
    rc_chunk_reader reader; /* its `array` is NULL until it is open */
    rc_scratch source;
    int64_t held; /* the number of the chunk in `source`, or -1 */
} column_copier;

static bool fetch(column_copier *c, const rc_array *array, int64_t number, rc_stored_chunk *stored,
                  rc_error *error) {
    const rc_array *open = c->reader.array;
    /* The episodes of flat arrays are windows on one dataset. */
    if (!open || rc_locator_of(open)->chunking != rc_locator_of(array)->chunking) {
        c->held = -1;
        bool ok = !open || rc_chunk_reader_close(&c->reader, true, error);
        c->reader.array = NULL;
        if (!ok)
            return false;
        c->reader = rc_hdf5_chunk_reader(c->writer.sink->replica->store, array);
        if (!rc_chunk_reader_open(&c->reader, error))
            return false;
    }
    return rc_chunk_fetch(&c->reader, number, stored, error);
}

static int32_t row_of(rc_origin origin) {
    return origin.array->first_row + origin.row;
}

static bool is_a_whole_chunk(const rc_sink *sink, const rc_origin *origins, int32_t count) {
    const rc_chunking *source = rc_locator_of(origins->array)->chunking;
    bool whole = source->chunk[0] == sink->slab_rows && row_of(*origins) % sink->slab_rows == 0 &&
                 (count == sink->slab_rows || row_of(*origins) + count == source->extent[0]);
    for (int32_t i = 1; whole && i < count; i++)
        whole = rc_locator_of(origins[i].array)->chunking == source &&
                row_of(origins[i]) == row_of(*origins) + i;
    return whole;
}

static bool copy_chunk(column_copier *c, int64_t slab, int64_t column, const rc_origin *origins,
                       rc_error *error) {
    const rc_sink *sink = c->writer.sink;
    int64_t columns = sink->chunking->columns, number = slab * columns + column;
    int32_t count = rows_in_slab(sink, slab);
    size_t slice = rc_chunking_slice(sink->chunking);
    rc_stored_chunk stored = {0};
    if (is_a_whole_chunk(sink, origins, count) &&
        !fetch(c, origins->array, row_of(*origins) / sink->slab_rows * columns + column, &stored,
               error))
        return false;
    if (stored.bytes.data)
        return place(&c->writer, (rc_stored_chunk){number, stored.bytes, stored.skipped}, error);

    uint8_t *out = rc_scratch_reserve(&c->writer.chunk, sink->chunking->bytes);
    if (!out)
        return rc_fail_memory(error);
    for (int32_t i = 0; i < count; i++) {
        const rc_chunking *source = rc_locator_of(origins[i].array)->chunking;
        int64_t wanted = row_of(origins[i]) / source->chunk[0] * columns + column;
        if (c->held != wanted || c->reader.chunking != source) {
            if (!rc_scratch_reserve(&c->source, source->bytes))
                return rc_fail_memory(error);
            if (!fetch(c, origins[i].array, wanted, &stored, error) ||
                !rc_chunk_decode(&c->reader, &stored, c->source.data, error))
                return false;
            c->held = wanted;
        }
        memcpy(out + i * slice, c->source.data + row_of(origins[i]) % source->chunk[0] * slice,
               slice);
    }
    memset(out + count * slice, 0, sink->chunking->bytes - count * slice);
    return encode_and_place(&c->writer, number, error);
}

bool rc_sink_copy_columns(const rc_sink *sink, int64_t first_column, int64_t end_column,
                          int32_t first, int32_t count, const rc_origin *origins, rc_error *error) {
    column_copier c = {.writer.sink = sink, .held = -1};
    bool ok = true;
    for (int64_t column = first_column; ok && column < end_column; column++)
        for (int64_t done = 0; ok && done < count; done += sink->slab_rows)
            ok = copy_chunk(&c, (first + done) / sink->slab_rows, column, origins + done, error);
    ok = c.reader.array ? rc_chunk_reader_close(&c.reader, ok, error) : ok;
    free(c.source.data);
    return close_writer(&c.writer, ok, error);
}
