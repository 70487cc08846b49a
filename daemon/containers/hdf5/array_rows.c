/* Reads an array's rows in the way that rc_array_open has chosen. */
#include "daemon/containers/chunks/chunks.h"
#include "daemon/containers/hdf5/types.h"
#include "daemon/containers/hdf5/virtual/virtual.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void rc_rows_error(const rc_array *array, int64_t first, int64_t count, const char *reason,
                   rc_error *error) {
    rc_array_error(array, error, "cannot read rows %" PRId64 " to %" PRId64 ": %s", first,
                   first + count - 1, reason);
}

/* Called after each read, because HDF5 reads what has been cut off a file as zeros. */
bool rc_array_check(const rc_array *array, int fd, rc_error *error) {
    return rc_file_check(array->holder, fd, error) &&
           (array->holder == array->file || rc_file_check(array->file, -1, error));
}

/* Linux cuts each request down to the disk's read-ahead, which may be as small as this. */
enum { ANNOUNCED_AT_ONCE = 128 << 10 };

void rc_bytes_prefetch(int fd, int64_t offset, int64_t size) {
    for (; size > 0; offset += ANNOUNCED_AT_ONCE, size -= ANNOUNCED_AT_ONCE)
        posix_fadvise(fd, offset, size < ANNOUNCED_AT_ONCE ? size : ANNOUNCED_AT_ONCE,
                      POSIX_FADV_WILLNEED);
}

bool rc_rows_read_from(int fd, const rc_array *array, rc_rows rows, char *out, rc_error *error) {
    size_t row_bytes = rc_row_bytes(&array->row);
    for (int32_t done = 0, length; done < rows.count; done += length) {
        int64_t first = array->first_row + rc_rows_at(rows, done);
        length = rc_rows_run(rows, done);
        const char *fault =
            rc_file_read(array->holder->path, fd, out + done * row_bytes, length * row_bytes,
                         array->offset + first * (int64_t)row_bytes);
        if (fault)
            return rc_rows_fail(array, first, length, fault, error);
    }
    return true;
}

/* Needs no HDF5, so any number of threads do it at once. */
static bool read_contiguous(const rc_array *array, rc_rows rows, char *out, rc_error *error) {
    int fd;
    if (!rc_file_open(array->holder, &fd, error))
        return false;
    bool ok = rc_rows_read_from(fd, array, rows, out, error);
    ok = rc_array_check(array, fd, error) && ok;
    close(fd);
    return ok;
}

static bool read_as(hid_t dataset, const rc_array *array, rc_rows rows, hid_t type,
                    size_t row_bytes, void *out, rc_error *error) {
    /* Where a file says never to fill unwritten chunks, HDF5 leaves these bytes as they are. */
    memset(out, 0, rows.count * row_bytes);
    hid_t space = H5Dget_space(dataset);
    hsize_t start[H5S_MAX_RANK] = {0}, extent[H5S_MAX_RANK] = {0};
    int rank = H5Sget_simple_extent_dims(space, extent, NULL);
    size_t present = H5Tget_size(type);
    for (int axis = !array->whole; axis < rank; axis++)
        present *= extent[axis];
    /* The file may have been rewritten: what is read must fit `out` whatever it now holds. */
    bool ok = (rank >= !array->whole && present == row_bytes) ||
              rc_rows_fail(array, array->first_row, array->rows, "the dataset has changed", error);
    for (int32_t done = 0, length; ok && done < rows.count; done += length) {
        int64_t first = array->first_row + rc_rows_at(rows, done);
        length = rc_rows_run(rows, done);
        if (!array->whole) {
            start[0] = (hsize_t)first;
            extent[0] = (hsize_t)length;
        }
        hid_t target = H5Screate_simple(rank, extent, NULL);
        ok = ((array->whole ||
               H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, extent, NULL) >= 0) &&
              H5Dread(dataset, type, target, space, H5P_DEFAULT, (char *)out + done * row_bytes) >=
                  0) ||
             rc_rows_fail(array, first, length, rc_hdf5_why().text, error);
        rc_hdf5_close(target);
    }
    rc_hdf5_close(space);
    return ok;
}

static bool read_through_library(rc_store *store, const rc_array *array, rc_rows rows,
                                 bool as_stored, size_t row_bytes, void *out, rc_error *error) {
    if (array->sources)
        return rc_virtual_read(store, array, rows, as_stored, row_bytes, out, error);
    hid_t dataset;
    if (!rc_chunks_validate(store, array, rows, error) ||
        !rc_store_enter_array(store, array, &dataset, error))
        return false;
    hid_t stored = H5Dget_type(dataset), type = rc_type_in_memory(stored, as_stored);
    bool ok = read_as(dataset, array, rows, type, row_bytes, out, error);
    rc_hdf5_close(type);
    rc_hdf5_close(stored);
    rc_store_leave(store);
    return rc_array_check(array, -1, error) && ok;
}

bool rc_array_read_stored(rc_store *store, const rc_array *array, rc_rows rows, size_t row_bytes,
                          void *out, rc_error *error) {
    return read_through_library(store, array, rows, true, row_bytes, out, error);
}

bool rc_array_read(rc_store *store, const rc_array *array, rc_rows rows, void *out,
                   rc_error *error) {
    if (array->offset >= 0)
        return read_contiguous(array, rows, out, error);
    if (array->chunking)
        return rc_chunks_read_rows(store, array, rows, out, error);
    size_t size = rc_row_bytes(&array->row);
    if (!array->values)
        return read_through_library(store, array, rows, false, size, out, error);
    for (int32_t i = 0; i < rows.count; i++)
        memcpy((char *)out + i * size, (const char *)array->values + rc_rows_at(rows, i) * size,
               size);
    return true;
}

void rc_blobs_free(rc_blobs *blobs) {
    free(blobs->bytes);
    free(blobs->offsets);
    *blobs = (rc_blobs){0};
}

static bool join_ragged(const hvl_t *ragged, int32_t count, rc_blobs *blobs, rc_error *error) {
    blobs->offsets[0] = 0;
    for (int32_t i = 0; i < count; i++)
        blobs->offsets[i + 1] = blobs->offsets[i] + ragged[i].len;
    blobs->bytes = malloc(blobs->offsets[count] + 1);
    for (int32_t i = 0; blobs->bytes && i < count; i++)
        if (ragged[i].len)
            memcpy(blobs->bytes + blobs->offsets[i], ragged[i].p, ragged[i].len);
    return blobs->bytes || rc_fail_memory(error);
}

/* Other values of that size would be taken for pointers. */
static bool check_is_ragged(rc_store *store, const rc_array *array, rc_error *error) {
    hid_t dataset;
    if (!rc_store_enter_array(store, array, &dataset, error))
        return false;
    hid_t type = H5Dget_type(dataset);
    bool is_ragged = H5Tget_class(type) == H5T_VLEN;
    rc_hdf5_close(type);
    rc_store_leave(store);
    return is_ragged || rc_array_fail(array, error, "has changed");
}

bool rc_array_read_ragged(rc_store *store, const rc_array *array, rc_rows rows, rc_blobs *blobs,
                          rc_error *error) {
    *blobs = (rc_blobs){.offsets = malloc(((size_t)rows.count + 1) * sizeof *blobs->offsets)};
    hvl_t *ragged = calloc((size_t)rows.count + 1, sizeof *ragged);
    bool ok = (ragged && blobs->offsets) || rc_fail_memory(error);
    ok = ok && check_is_ragged(store, array, error) &&
         rc_array_read_stored(store, array, rows, sizeof *ragged, ragged, error) &&
         join_ragged(ragged, rows.count, blobs, error);
    for (int32_t i = 0; ragged && i < rows.count; i++)
        free(ragged[i].p);
    free(ragged);
    return ok;
}
