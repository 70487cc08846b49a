#include "daemon/containers/hdf5/virtual/rows.h"

#include "daemon/containers/chunks/filter.h"

#include <stdlib.h>
#include <string.h>

/* Of the source's rows around a selection, which may take only every hundredth. */
enum { MOST_BYTES_AT_ONCE = 16 << 20 };

typedef struct virtual_read {
    rc_store *store;
    const rc_array *array;
    const rc_virtual *virtual;
    rc_source_reader *read;
    int64_t first; /* the row at `out` */
    char *out;
} virtual_read;

/* NOLINTBEGIN(misc-no-recursion): by halves */

static bool read_source(const virtual_read *r, const rc_mapping *m, int64_t first, int64_t end,
                        void *out, rc_error *error) {
    rc_array source = m->source;
    source.busy = r->array->busy;
    rc_rows rows = {NULL, (int32_t)first, (int32_t)(end - first)};
    return r->read(r->store, &source, rows, m->source_row_bytes, out, error);
}

/* What some of a mapping's rows hold, and where the source has that. */
typedef struct share {
    hid_t target, part;
    size_t points, skipped; /* `part` may start earlier, and end later */
    size_t all_points;      /* of `part` */
    int64_t first, end;     /* the source's rows around it */
} share;

/* By counting, since H5Sselect_project_intersection reads past its own memory in HDF5 2.2. */
static bool find_share(const rc_mapping *m, int64_t first, int64_t end, share *s) {
    *s = (share){rc_selection_cut(m->target, first, end), .part = H5I_INVALID_HID};
    if (s->target < 0 || (s->points = (size_t)H5Sget_select_npoints(s->target)) == 0)
        return s->target >= 0;
    size_t before = rc_selection_count(m->target, first);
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

static bool move_share(const virtual_read *r, const rc_mapping *m, const share *s, int64_t first,
                       int64_t end, rc_error *error) {
    const rc_virtual *virtual = r->virtual;
    hid_t type = m->type < 0 ? virtual->type : m->type;
    /* Room for either type, since they are converted in place. */
    size_t own = m->source_row_bytes * (size_t)(s->end - s->first);
    size_t size = s->points * virtual->element, room = size > own ? size : own;
    uint8_t *rows = malloc(own), *values = malloc(room), *background = calloc(1, room);
    bool ok = rows && values && background ? read_source(r, m, s->first, s->end, rows, error)
                                           : rc_fail_memory(error);
    rc_hdf5_lock();
    size_t element = H5Tget_size(type);
    ok = ok && ((H5Dgather(s->part, rows, type, room, values, NULL, NULL) >= 0 &&
                 memmove(values, values + s->skipped * element, s->points * element) &&
                 H5Tconvert(type, virtual->type, s->points, values, background, H5P_DEFAULT) >= 0 &&
                 H5Dscatter(give_all, &(rc_span){values, size}, virtual->type, s->target,
                            r->out + (size_t)(first - r->first) * virtual->row_bytes) >= 0) ||
                rc_rows_fail(r->array, first, end - first, rc_hdf5_why().text, error));
    rc_hdf5_unlock();
    free(background);
    free(values);
    free(rows);
    return ok;
}

static bool read_scattered(const virtual_read *r, const rc_mapping *m, int64_t first, int64_t end,
                           rc_error *error) {
    share s;
    rc_hdf5_lock();
    bool ok = find_share(m, first, end, &s) ||
              rc_rows_fail(r->array, first, end - first, rc_hdf5_why().text, error);
    rc_hdf5_unlock();
    int64_t middle = (first + end) / 2;
    if (ok && middle > first &&
        m->source_row_bytes * (size_t)(s.end - s.first) > MOST_BYTES_AT_ONCE)
        ok = read_scattered(r, m, first, middle, error) && read_scattered(r, m, middle, end, error);
    else if (ok && s.points > 0)
        ok = move_share(r, m, &s, first, end, error);
    rc_hdf5_lock();
    rc_hdf5_close(s.part, s.target);
    rc_hdf5_unlock();
    return ok;
}

/* Where mappings overlap, the later one wins. */
static bool read_run(const virtual_read *r, int64_t end, rc_error *error) {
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

bool rc_virtual_read(rc_store *store, const rc_array *array, const rc_virtual *virtual,
                     rc_source_reader *read, rc_rows rows, size_t row_bytes, void *out,
                     rc_error *error) {
    virtual_read r = {store, array, virtual, .read = read};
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
    return ok;
}

/* NOLINTEND(misc-no-recursion) */
