#include "daemon/containers/hdf5/handles.h"
#include "daemon/containers/hdf5/locator.h"
#include "daemon/containers/hdf5/properties.h"
#include "daemon/containers/hdf5/types.h"
#include "daemon/containers/hdf5/virtual/cache.h"
#include "daemon/containers/hdf5/writing/writing.h"

#include <string.h>

enum { MOST_COMPACT_BYTES = 60000 };

typedef struct shape {
    int rank, axis; /* the one that changes */
    hsize_t extent[H5S_MAX_RANK], most[H5S_MAX_RANK], chunk[H5S_MAX_RANK];
    bool chunked;
} shape;

static bool read_shape(hid_t space, hid_t creation, int32_t length, shape *s, rc_sink *sink) {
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

static hid_t create(const rc_sink *sink, hid_t type, hid_t creation, const shape *s) {
    hid_t space = H5Screate_simple(s->rank, s->extent, s->most), dataset = H5I_INVALID_HID;
    if (!s->chunked || rc_chunks_set_shape(creation, s->rank, s->chunk, H5Tget_size(type)))
        dataset = H5Dcreate2(sink->replica->handle, sink->path, type, space, H5P_DEFAULT, creation,
                             H5P_DEFAULT);
    /* Any call that succeeds would wipe the reason. */
    hid_t reasons = H5Eget_current_stack();
    rc_hdf5_close(space);
    H5Eset_current_stack(reasons);
    return dataset;
}

/* A chunk may not be longer than an axis that cannot grow. szip needs a least size, so there the
 * axis is allowed to grow instead. */
static void create_fitted(rc_sink *sink, hid_t type, hid_t creation, size_t slab_bytes, shape *s) {
    shape fitted = *s;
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

static bool keep_chunking(rc_sink *sink, const rc_array *source, const shape *s, rc_arena *arena,
                          rc_error *error) {
    sink->slab_rows = s->chunked ? (int32_t)s->chunk[0] : 1;
    if (!rc_locator_of(source)->chunking)
        return true;
    rc_chunking *chunking = rc_arena_array(arena, 1, sizeof *chunking);
    if (!chunking)
        return rc_fail_memory(error);
    if (!rc_chunking_of(sink->dataset, chunking))
        return rc_writing_fail(sink->replica, sink->path, error);
    sink->chunking = chunking;
    return true;
}

bool rc_sink_open(rc_sink *sink, const rc_output_file *replica, const rc_array *source, int axis,
                  int32_t length, size_t slab_bytes, rc_arena *arena, rc_error *error) {
    *sink = (rc_sink){replica, source->object, .dataset = H5I_INVALID_HID, .type = H5I_INVALID_HID};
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
    shape s = {.axis = axis};
    bool ok = rc_refuse_references(replica, sink->path, type, error) &&
              (read_shape(space, creation, length, &s, sink) ||
               rc_array_fail(source, error, "has rows of 2 GiB or more"));
    if (ok) {
        drop_lossy_filter(creation);
        create_fitted(sink, type, creation, slab_bytes, &s);
        ok = (sink->dataset >= 0 || rc_writing_fail(replica, sink->path, error)) &&
             (!sink->has_attributes ||
              rc_attributes_copy(replica, sink->path, old, sink->dataset, error)) &&
             keep_chunking(sink, source, &s, arena, error);
    }
    rc_hdf5_close(space);
    rc_hdf5_close(creation);
    rc_hdf5_close(type);
    rc_hdf5_close(stored);
    rc_hdf5_unlock();
    rc_virtual_return(virtual);
    return ok;
}

bool rc_sink_open_bools(rc_sink *sink, const rc_output_file *replica, const char *path,
                        int32_t length, rc_error *error) {
    rc_hdf5_lock();
    *sink = (rc_sink){replica, path,           H5I_INVALID_HID, H5Tenum_create(H5T_NATIVE_INT8),
                      length,  .row_bytes = 1, .slab_rows = 1};
    shape s = {.rank = 1, .extent = {(hsize_t)length}, .most = {(hsize_t)length}};
    bool ok = (H5Tenum_insert(sink->type, "FALSE", &(int8_t){0}) >= 0 &&
               H5Tenum_insert(sink->type, "TRUE", &(int8_t){1}) >= 0 &&
               (sink->dataset = create(sink, sink->type, H5P_DEFAULT, &s)) >= 0) ||
              rc_writing_fail(replica, path, error);
    rc_hdf5_unlock();
    return ok;
}

bool rc_sink_close(rc_sink *sink, bool ok, rc_error *error) {
    if (!sink->replica)
        return ok;
    rc_hdf5_lock();
    rc_hdf5_close(sink->type);
    if (sink->dataset >= 0 && H5Dclose(sink->dataset) < 0 && ok)
        ok = rc_writing_fail(sink->replica, sink->path, error);
    rc_hdf5_unlock();
    *sink = (rc_sink){0};
    return ok;
}

bool rc_sink_read_source(const rc_sink *sink, const rc_array *source, rc_rows rows, void *out,
                         rc_error *error) {
    rc_store *store = sink->replica->store;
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

bool rc_sink_write(const rc_sink *sink, int32_t first, int32_t count, const void *rows,
                   rc_error *error) {
    if (sink->chunking)
        return rc_chunks_write_rows(sink, first, count, rows, error);
    rc_hdf5_lock();
    hid_t space = H5Dget_space(sink->dataset);
    hsize_t start[H5S_MAX_RANK] = {(hsize_t)first}, extent[H5S_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(space, extent, NULL);
    extent[0] = (hsize_t)count;
    hid_t given = H5Screate_simple(rank, extent, NULL);
    bool ok = (H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, extent, NULL) >= 0 &&
               H5Dwrite(sink->dataset, sink->type, given, space, H5P_DEFAULT, rows) >= 0) ||
              rc_writing_fail(sink->replica, sink->path, error);
    rc_hdf5_close(given);
    rc_hdf5_close(space);
    rc_hdf5_unlock();
    return ok && rc_writing_check(sink->replica, error);
}
