/* Reads a virtual dataset's rows from its sources. */
#include "daemon/containers/chunks/chunks.h"
#include "daemon/containers/hdf5/virtual/virtual.h"

#include <stdlib.h>
#include <string.h>

/* Of the source's rows around a selection, which may take only every hundredth. */
enum { MOST_BYTES_AT_ONCE = 16 << 20 };

typedef struct reading {
    rc_store *store;
    const rc_array *array;
    const rc_virtual *virtual;
    bool as_stored;
    int64_t first; /* the row at `out` */
    char *out;
} reading;

/* NOLINTBEGIN(misc-no-recursion): as deep as its sources nest, and by halves */

static bool read_source(const reading *r, const rc_mapping *m, int64_t first, int64_t end,
                        void *out, rc_error *error) {
    rc_array source = m->source;
    source.busy = r->array->busy;
    rc_rows rows = {NULL, (int32_t)first, (int32_t)(end - first)};
    if (r->as_stored)
        return rc_array_read_stored(r->store, &source, rows, m->source_row_bytes, out, error);
    return rc_row_bytes(&source.row) == m->source_row_bytes
               ? rc_array_read(r->store, &source, rows, out, error)
               : rc_array_fail(&source, error, "has changed");
}

/* What some of a mapping's rows hold, and where the source has that. */
typedef struct share {
    hid_t place, part;
    size_t points, skipped; /* `part` may start earlier, and end later */
    size_t all_points;      /* of `part` */
    int64_t first, end;     /* the source's rows around it */
} share;

/* By counting, since H5Sselect_project_intersection reads past its own memory in HDF5 2.2. */
static bool find_share(const rc_mapping *m, int64_t first, int64_t end, share *s) {
    *s = (share){rc_selection_cut(m->place, first, end), .part = H5I_INVALID_HID};
    if (s->place < 0 || (s->points = (size_t)H5Sget_select_npoints(s->place)) == 0)
        return s->place >= 0;
    size_t before = rc_selection_count(m->place, first);
    s->first = rc_selection_row(m->part, before);
    s->end = rc_selection_row(m->part, before + s->points - 1) + 1;
    s->skipped = before - rc_selection_count(m->part, s->first);
    s->part = rc_selection_cut(m->part, s->first, s->end);
    s->all_points = s->part < 0 ? 0 : (size_t)H5Sget_select_npoints(s->part);
    return s->skipped <= s->all_points && s->points <= s->all_points - s->skipped;
}

static herr_t give_all(const void **data, size_t *size, void *context) {
    *data = ((const rc_span *)context)->data;
    *size = ((const rc_span *)context)->size;
    return 0;
}

static bool move_share(const reading *r, const rc_mapping *m, const share *s, int64_t first,
                       int64_t end, rc_error *error) {
    const rc_virtual *virtual = r->virtual;
    hid_t type = m->type < 0 ? virtual->type : m->type;
    /* Room for either type, since they are converted in place. */
    size_t own = m->source_row_bytes * (size_t)(s->end - s->first);
    size_t size = s->points * virtual->element, room = size > own ? size : own;
    uint8_t *rows = malloc(own), *values = malloc(room), *background = calloc(1, room);
    bool ok = rows && values && background ? read_source(r, m, s->first, s->end, rows, error)
                                           : rc_fail_memory(error);
    rc_store_lock(r->store);
    size_t element = H5Tget_size(type);
    ok = ok && ((H5Dgather(s->part, rows, type, room, values, NULL, NULL) >= 0 &&
                 memmove(values, values + s->skipped * element, s->points * element) &&
                 H5Tconvert(type, virtual->type, s->points, values, background, H5P_DEFAULT) >= 0 &&
                 H5Dscatter(give_all, &(rc_span){values, size}, virtual->type, s->place,
                            r->out + (size_t)(first - r->first) * virtual->row_bytes) >= 0) ||
                rc_rows_fail(r->array, first, end - first, rc_hdf5_why().text, error));
    rc_store_leave(r->store);
    free(background);
    free(values);
    free(rows);
    return ok;
}

static bool read_scattered(const reading *r, const rc_mapping *m, int64_t first, int64_t end,
                           rc_error *error) {
    share s;
    rc_store_lock(r->store);
    bool ok = find_share(m, first, end, &s) ||
              rc_rows_fail(r->array, first, end - first, rc_hdf5_why().text, error);
    rc_store_leave(r->store);
    int64_t middle = (first + end) / 2;
    if (ok && middle > first &&
        m->source_row_bytes * (size_t)(s.end - s.first) > MOST_BYTES_AT_ONCE)
        ok = read_scattered(r, m, first, middle, error) && read_scattered(r, m, middle, end, error);
    else if (ok && s.points > 0)
        ok = move_share(r, m, &s, first, end, error);
    rc_store_lock(r->store);
    rc_hdf5_close(s.part);
    rc_hdf5_close(s.place);
    rc_store_leave(r->store);
    return ok;
}

/* Where mappings overlap, the later one wins. */
static bool read_run(const reading *r, int64_t end, rc_error *error) {
    const rc_virtual *virtual = r->virtual;
    size_t size = (size_t)(end - r->first) * virtual->row_bytes;
    memset(r->out, 0, size);
    for (size_t at = 0; virtual->fill && at < size; at += virtual->element)
        memcpy(r->out + at, virtual->fill, virtual->element);
    bool ok = true;
    for (const rc_mapping *m = virtual->mappings; ok && m < virtual->mappings + virtual->count;
         m++) {
        int64_t from = m->first_row > r->first ? m->first_row : r->first;
        int64_t to = m->end_row < end ? m->end_row : end, shift = m->source_row - m->first_row;
        if (from < to)
            ok = m->source_row < 0
                     ? read_scattered(r, m, from, to, error)
                     : read_source(r, m, from + shift, to + shift,
                                   r->out + (size_t)(from - r->first) * virtual->row_bytes, error);
    }
    return ok;
}

bool rc_virtual_read(rc_store *store, const rc_array *array, rc_rows rows, bool as_stored,
                     size_t row_bytes, void *out, rc_error *error) {
    reading r = {store, array, .as_stored = as_stored};
    if (!rc_virtual_borrow(store, array, &r.virtual, error))
        return false;
    size_t own = r.virtual->row_bytes;
    int64_t per_row = own && array->whole ? (int64_t)(row_bytes / own) : 1;
    bool ok = (size_t)per_row * own == row_bytes ||
              rc_rows_fail(array, array->first_row, array->rows, "the dataset has changed", error);
    for (int32_t done = 0, length; ok && done < rows.count; done += length) {
        length = rc_rows_run(rows, done);
        r.first = (array->first_row + rc_rows_at(rows, done)) * per_row;
        r.out = (char *)out + (size_t)done * row_bytes;
        ok = read_run(&r, r.first + length * per_row, error);
    }
    rc_virtual_return(store, r.virtual);
    return rc_array_check(array, -1, error) && ok;
}

bool rc_array_draws_on(rc_store *store, const rc_array *array, const rc_file_version *file,
                       bool *does, rc_error *error) {
    const rc_file_version *own = &array->holder->version;
    *does = own->inode == file->inode && own->device == file->device;
    const rc_virtual *virtual;
    if (*does || !array->sources)
        return true;
    if (!rc_virtual_borrow(store, array, &virtual, error))
        return false;
    bool ok = true;
    for (size_t i = 0; ok && !*does && !virtual->fault && i < virtual->count; i++)
        ok = rc_array_draws_on(store, &virtual->mappings[i].source, file, does, error);
    rc_virtual_return(store, virtual);
    return ok;
}

/* NOLINTEND(misc-no-recursion) */
