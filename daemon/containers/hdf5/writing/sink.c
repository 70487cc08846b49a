#include "daemon/containers/hdf5/writing/sink.h"

#include "daemon/base/fault.h"
#include "daemon/containers/hdf5/chunk_source.h"
#include "daemon/containers/hdf5/handles.h"
#include "daemon/containers/hdf5/properties.h"
#include "daemon/containers/hdf5/types.h"
#include "daemon/containers/hdf5/virtual/cache.h"
#include "daemon/containers/hdf5/writing/write_driver.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_COMPACT_BYTES = 60000 };

typedef struct sink_shape {
    int rank, axis; /* the one that changes */
    hsize_t extent[H5S_MAX_RANK], most[H5S_MAX_RANK], chunk[H5S_MAX_RANK];
    bool chunked;
} sink_shape;

static bool read_shape(hid_t space, hid_t creation, int32_t length, sink_shape *s, rc_sink *sink) {
    s->rank = H5Sget_simple_extent_dims(space, s->extent, s->most);
    if (s->rank <= s->axis)
        return false;
    s->extent[s->axis] = (hsize_t)length;
    if (s->most[s->axis] != H5S_UNLIMITED)
        s->most[s->axis] = (hsize_t)length;
    s->chunked = H5Pget_layout(creation) == H5D_CHUNKED &&
                 H5Pget_chunk(creation, H5S_MAX_RANK, s->chunk) == s->rank;
    sink->rows = (int32_t)s->extent[0];
    sink->row_bytes = H5Tget_size(sink->type);
    for (int axis = 1; axis < s->rank; axis++)
        if (__builtin_mul_overflow(sink->row_bytes, s->extent[axis], &sink->row_bytes))
            return false;
    return sink->row_bytes <= INT32_MAX;
}

static hid_t create(const rc_sink *sink, hid_t type, hid_t creation, const sink_shape *s) {
    hid_t space = H5Screate_simple(s->rank, s->extent, s->most), dataset = H5I_INVALID_HID;
    if (!s->chunked || rc_chunks_set_shape(creation, s->rank, s->chunk, H5Tget_size(type)))
        dataset = H5Dcreate2(sink->target->handle, sink->path, type, space, H5P_DEFAULT, creation,
                             H5P_DEFAULT);
    /* Any call that succeeds would wipe the reason. */
    hid_t reasons = H5Eget_current_stack();
    rc_hdf5_close(space);
    H5Eset_current_stack(reasons);
    return dataset;
}

/* A chunk may not be longer than an axis that cannot grow. szip needs a least size, so there the
 * axis is allowed to grow instead. */
static void create_fitted(rc_sink *sink, hid_t type, hid_t creation, size_t slab_bytes,
                          sink_shape *s) {
    sink_shape fitted = *s;
    if (s->chunk[s->axis] > s->most[s->axis])
        fitted.chunk[s->axis] = s->most[s->axis];
    while (fitted.chunk[0] > 1 && fitted.chunk[0] * sink->row_bytes > slab_bytes)
        fitted.chunk[0] = (fitted.chunk[0] + 1) / 2;
    if (H5Pget_layout(creation) == H5D_COMPACT && sink->rows * sink->row_bytes > MOST_COMPACT_BYTES)
        H5Pset_layout(creation, H5D_CONTIGUOUS);
    sink->dataset = create(sink, type, creation, &fitted);
    if (sink->dataset >= 0) {
        *s = fitted;
    } else if (s->chunk[s->axis] > s->most[s->axis]) {
        s->most[s->axis] = s->chunk[s->axis];
        sink->dataset = create(sink, type, creation, s);
    }
}

/* Scale-offset would round the new values, or cut off their upper bits, unless it packs integers
 * and counts their bits itself. */
static void drop_lossy_filter(hid_t creation) {
    for (int i = H5Pget_nfilters(creation); i-- > 0;) {
        unsigned flags, values[2] = {0};
        size_t count = 2;
        if (H5Pget_filter2(creation, (unsigned)i, &flags, &count, values, 0, NULL, NULL) ==
                H5Z_FILTER_SCALEOFFSET &&
            (values[0] != H5Z_SO_INT || values[1] != H5Z_SO_INT_MINBITS_DEFAULT))
            H5Premove_filter(creation, H5Z_FILTER_SCALEOFFSET);
    }
}

static bool keep_chunking(rc_sink *sink, const rc_array *source, const sink_shape *s,
                          rc_arena *arena, rc_error *error) {
    sink->slab_rows = s->chunked ? (int32_t)s->chunk[0] : 1;
    if (!rc_locator_of(source)->chunking)
        return true;
    rc_chunking *chunking = rc_arena_array(arena, 1, sizeof *chunking);
    if (!chunking)
        return rc_fail_memory(error);
    if (!rc_chunking_of(sink->dataset, chunking))
        return rc_writing_fail(sink->target, sink->path, error);
    sink->chunking = chunking;
    return true;
}

bool rc_sink_open(rc_sink *sink, const rc_output_file *target, const rc_array *source, int axis,
                  int32_t length, size_t slab_bytes, rc_arena *arena, rc_error *error) {
    *sink = (rc_sink){target, source->object, .dataset = H5I_INVALID_HID, .type = H5I_INVALID_HID};
    hid_t old;
    if (source->is_unreadable)
        return rc_array_fail(source, error, "%s", source->fault);
    const rc_virtual *virtual = NULL;
    if (rc_locator_of(source)->sources && !rc_array_borrow_virtual(source, &virtual, error))
        return false;
    if (!rc_hdf5_enter_array(source, &old, error)) {
        rc_virtual_return(virtual);
        return false;
    }
    hid_t stored = H5Dget_type(old), type = H5Tcopy(stored);
    hid_t creation = virtual ? H5Pcopy(virtual->creation) : H5Dget_create_plist(old);
    hid_t space = virtual ? H5Scopy(virtual->space) : H5Dget_space(old);
    sink->type = rc_type_in_memory(type, true);
    sink->is_variable = rc_type_is_variable(type);
    sink->has_attributes = H5Aget_num_attrs(old) > 0;
    sink_shape s = {.axis = axis};
    bool ok = rc_refuse_references(target, sink->path, type, error) &&
              (read_shape(space, creation, length, &s, sink) ||
               rc_array_fail(source, error, "has rows of 2 GiB or more"));
    if (ok) {
        drop_lossy_filter(creation);
        create_fitted(sink, type, creation, slab_bytes, &s);
        ok = (sink->dataset >= 0 || rc_writing_fail(target, sink->path, error)) &&
             (!sink->has_attributes ||
              rc_attributes_copy(target, sink->path, old, sink->dataset, error)) &&
             keep_chunking(sink, source, &s, arena, error);
    }
    rc_hdf5_close(space, creation, type, stored);
    rc_hdf5_unlock();
    rc_virtual_return(virtual);
    return ok;
}

bool rc_sink_open_bools(rc_sink *sink, const rc_output_file *target, const char *path,
                        int32_t length, rc_error *error) {
    rc_hdf5_lock();
    *sink = (rc_sink){target, path,           H5I_INVALID_HID, H5Tenum_create(H5T_NATIVE_INT8),
                      length, .row_bytes = 1, .slab_rows = 1};
    sink_shape s = {.rank = 1, .extent = {(hsize_t)length}, .most = {(hsize_t)length}};
    bool ok = (H5Tenum_insert(sink->type, "FALSE", &(int8_t){0}) >= 0 &&
               H5Tenum_insert(sink->type, "TRUE", &(int8_t){1}) >= 0 &&
               (sink->dataset = create(sink, sink->type, H5P_DEFAULT, &s)) >= 0) ||
              rc_writing_fail(target, path, error);
    rc_hdf5_unlock();
    return ok;
}

bool rc_sink_close(rc_sink *sink, bool ok, rc_error *error) {
    if (!sink->target)
        return ok;
    rc_hdf5_lock();
    rc_hdf5_close(sink->type);
    if (sink->dataset >= 0 && H5Dclose(sink->dataset) < 0 && ok)
        ok = rc_writing_fail(sink->target, sink->path, error);
    rc_hdf5_unlock();
    *sink = (rc_sink){0};
    return ok;
}

bool rc_sink_read_source(const rc_sink *sink, const rc_array *source, rc_rows rows, void *out,
                         rc_error *error) {
    rc_store *store = sink->target->store;
    return sink->is_variable || source->fault
               ? rc_array_read_stored(store, source, rows, sink->row_bytes, out, error)
               : rc_array_read(store, source, rows, out, error);
}

void rc_sink_release(const rc_sink *sink, void *rows, int32_t count) {
    if (!sink->is_variable)
        return;
    rc_hdf5_lock();
    hsize_t elements = count * sink->row_bytes / H5Tget_size(sink->type);
    hid_t space = H5Screate_simple(1, &elements, NULL);
    H5Dvlen_reclaim(sink->type, space, H5P_DEFAULT, rows);
    rc_hdf5_close(space);
    rc_hdf5_unlock();
}

/* The rest makes chunks outside HDF5's lock, so that HDF5 only has to place them. */

/* Chunks are placed in batches: the lock is then taken seldom, and the disk gets long writes. */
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
    rc_write_driver *driver = sink->target->driver;
    bool ok = true;
    rc_hdf5_lock();
    for (made_chunk *m = w->made; ok && m < w->made + w->count; m++) {
        hsize_t origin[H5S_MAX_RANK];
        rc_hdf5_chunk_origin(sink->chunking, m->stored.number, origin);
        driver->held_back = m->stored.bytes;
        driver->address = -1;
        ok = H5Dwrite_chunk(sink->dataset, H5P_DEFAULT, m->stored.skipped, origin,
                            m->stored.bytes.size, m->stored.bytes.data) >= 0 ||
             rc_writing_fail(sink->target, sink->path, error);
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
            rc_write_driver_write(w->sink->target->driver, run, m->address);
    }
    w->count = 0;
    w->bytes = 0;
    return ok && rc_writing_check(w->sink->target, error);
}

static bool add_to_batch(chunk_writer *w, rc_stored_chunk chunk, rc_error *error) {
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
                           sink->target->output->path, fault)
                 : add_to_batch(w, (rc_stored_chunk){number, bytes, 0}, error);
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

static bool write_chunks(const rc_sink *sink, int32_t first, int32_t count, const uint8_t *rows,
                         rc_error *error) {
    tiling job = {sink, first / sink->slab_rows, rows, {.error = error}};
    int64_t slabs = ((int64_t)count + sink->slab_rows - 1) / sink->slab_rows;
    rc_store_run(sink->target->store, slabs * sink->chunking->columns,
                 (int64_t)(TASK_BYTES / sink->chunking->bytes) + 1, write_tiles, &job);
    return !job.fault.failed;
}

bool rc_sink_write(const rc_sink *sink, int32_t first, int32_t count, const void *rows,
                   rc_error *error) {
    if (sink->chunking)
        return write_chunks(sink, first, count, rows, error);
    rc_hdf5_lock();
    hid_t space = H5Dget_space(sink->dataset);
    hsize_t start[H5S_MAX_RANK] = {(hsize_t)first}, extent[H5S_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(space, extent, NULL);
    extent[0] = (hsize_t)count;
    hid_t given = H5Screate_simple(rank, extent, NULL);
    bool ok = (H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, extent, NULL) >= 0 &&
               H5Dwrite(sink->dataset, sink->type, given, space, H5P_DEFAULT, rows) >= 0) ||
              rc_writing_fail(sink->target, sink->path, error);
    rc_hdf5_close(given, space);
    rc_hdf5_unlock();
    return ok && rc_writing_check(sink->target, error);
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
        c->reader = rc_hdf5_chunk_reader(c->writer.sink->target->store, array);
        if (!rc_chunk_reader_open(&c->reader, error))
            return false;
    }
    return rc_chunk_fetch(&c->reader, number, stored, error);
}

static int32_t row_of(rc_row_origin origin) {
    return origin.array->first_row + origin.row;
}

static bool is_a_whole_chunk(const rc_sink *sink, const rc_row_origin *origins, int32_t count) {
    const rc_chunking *source = rc_locator_of(origins->array)->chunking;
    bool whole = source->chunk[0] == sink->slab_rows && row_of(*origins) % sink->slab_rows == 0 &&
                 (count == sink->slab_rows || row_of(*origins) + count == source->extent[0]);
    for (int32_t i = 1; whole && i < count; i++)
        whole = rc_locator_of(origins[i].array)->chunking == source &&
                row_of(origins[i]) == row_of(*origins) + i;
    return whole;
}

static bool copy_chunk(column_copier *c, int64_t slab, int64_t column, const rc_row_origin *origins,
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
        return add_to_batch(&c->writer, (rc_stored_chunk){number, stored.bytes, stored.skipped},
                            error);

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
                          int32_t first, int32_t count, const rc_row_origin *origins,
                          rc_error *error) {
    column_copier c = {.writer.sink = sink, .held = -1};
    bool ok = true;
    for (int64_t column = first_column; ok && column < end_column; column++)
        for (int64_t done = 0; ok && done < count; done += sink->slab_rows)
            ok = copy_chunk(&c, (first + done) / sink->slab_rows, column, origins + done, error);
    ok = c.reader.array ? rc_chunk_reader_close(&c.reader, ok, error) : ok;
    free(c.source.data);
    return close_writer(&c.writer, ok, error);
}
