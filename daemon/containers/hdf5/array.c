#include "daemon/containers/hdf5/array.h"

#include "daemon/base/file_calls.h"
#include "daemon/containers/hdf5/chunk_source.h"
#include "daemon/containers/hdf5/container.h"
#include "daemon/containers/hdf5/handles.h"
#include "daemon/containers/hdf5/properties.h"
#include "daemon/containers/hdf5/read_driver.h"
#include "daemon/containers/hdf5/types.h"
#include "daemon/containers/hdf5/virtual/cache.h"
#include "daemon/containers/hdf5/virtual/rows.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Contiguous rows spread over the threads in small reads. The others share chunks in large ones. */
enum { CONTIGUOUS_READ_BYTES = 256 << 10, CHUNKED_READ_BYTES = 4 << 20 };

/* A call costs more than copying this gap, so rows that lie closer are read together. */
enum { BRIDGED_GAP_BYTES = 1 << 10, BRIDGED_READ_BYTES = 32 << 10 };

static const char *read_shape(hid_t space, rc_array *array) {
    hsize_t extent[H5S_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(space, extent, NULL);
    array->row = (rc_row_type){.dtype = RC_UINT8, .elements = 1};
    array->rows = array->whole ? 1 : rank < 1 ? 0 : extent[0] < INT32_MAX ? (int32_t)extent[0] : 0;
    array->is_single = rank < 1;
    array->has_no_rows = rank > 0 && extent[0] == 0;
    const char *fault = NULL;
    for (int axis = !array->whole; axis < rank && !fault; axis++)
        fault = rc_row_add_axis(&array->row, extent[axis]);
    if (rank < 0 || H5Sget_simple_extent_type(space) == H5S_NULL)
        return "holds no value";
    if (array->rows > 0)
        return fault;
    return rank == 0   ? "is a single value, with no time axis; give its stream `constant: whole`"
           : extent[0] ? "has 2^31 or more rows"
                       : "has no rows";
}

static bool is_ragged_bytes(hid_t type) {
    hid_t element = H5Tget_super(type);
    bool bytes = H5Tget_class(element) == H5T_INTEGER && H5Tget_size(element) == 1;
    rc_hdf5_close(element);
    return bytes;
}

static const char *read_type(hid_t type, rc_array *array) {
    H5T_class_t class = H5Tget_class(type);
    rc_row_type numbers = array->row;
    array->has_text_rows = class == H5T_STRING && array->row.elements == 1 && !array->is_single;
    if (rc_type_numbers(type, &numbers)) {
        array->holds = RC_HOLDS_NUMBERS;
        array->row = numbers;
        return NULL;
    }
    bool text = class == H5T_STRING || class == H5T_OPAQUE;
    if (class == H5T_COMPOUND || (text && !rc_type_is_variable(type))) {
        array->holds = text ? RC_HOLDS_STRINGS : RC_HOLDS_TABLE;
        return rc_row_add_axis(&array->row, H5Tget_size(type));
    }
    bool ragged = class == H5T_VLEN && array->row.rank == 0 && is_ragged_bytes(type);
    array->holds = ragged ? RC_HOLDS_RAGGED : RC_HOLDS_OTHER;
    return ragged                   ? NULL
           : text                   ? "holds text, not numbers or JPEGs"
           : class == H5T_VLEN      ? "holds rows of variable length, which make no tensor"
           : class == H5T_REFERENCE ? "holds references, not numbers"
                                    : "holds a type that is no plain number, or rows of 2 GiB";
}

static void read_form(hid_t space, hid_t type, rc_array *array) {
    const char *shape_fault = read_shape(space, array), *type_fault = read_type(type, array);
    array->fault = type_fault ? type_fault : shape_fault;
}

static int64_t contiguous_offset(hid_t dataset) {
    /* Behind a user block, an unwritten dataset reports a false offset. */
    H5D_space_status_t status;
    bool written =
        H5Dget_space_status(dataset, &status) >= 0 && status == H5D_SPACE_STATUS_ALLOCATED;
    haddr_t offset = written ? H5Dget_offset(dataset) : HADDR_UNDEF;
    return offset == HADDR_UNDEF ? -1 : (int64_t)offset;
}

static bool lies_as_in_memory(hid_t type) {
    hid_t in_memory = rc_type_in_memory(type, true);
    bool same = !rc_type_is_variable(type) && H5Tequal(type, in_memory) > 0;
    rc_hdf5_close(in_memory);
    return same;
}

/* Spares most datasets the copy of their creation list. Only contiguous data in the file itself has
 * an offset; the false one behind a user block is odd. */
static bool is_plainly_contiguous(hid_t dataset, hid_t type, rc_array *array) {
    haddr_t offset = array->fault ? HADDR_UNDEF : H5Dget_offset(dataset);
    if (offset % 2 || offset > array->backing->version.size || !lies_as_in_memory(type))
        return false;
    rc_locator_of(array)->offset = (int64_t)offset;
    return true;
}

static bool choose_way(const rc_tree *tree, hid_t dataset, hid_t type, hid_t space, rc_array *array,
                       rc_error *error) {
    hid_t creation = H5Dget_create_plist(dataset);
    H5D_layout_t layout = H5Pget_layout(creation);
    const char *own_fault = array->fault;
    rc_locator_of(array)->sources = layout == H5D_VIRTUAL; /* they are found outside the lock */
    array->fault = rc_storage_fault(creation);
    if (!array->fault)
        array->fault = rc_chunks_fault(tree->arena, creation, H5Tget_size(type));
    array->is_unreadable = array->fault != NULL;
    array->fault = array->fault ? array->fault : own_fault;
    bool direct = !array->fault && lies_as_in_memory(type);
    if (direct && layout == H5D_CONTIGUOUS)
        rc_locator_of(array)->offset = contiguous_offset(dataset);
    bool ok = !direct || layout != H5D_CHUNKED || array->whole ||
              rc_chunks_describe(tree->arena, dataset, space, creation, H5Tget_size(type), array);
    rc_hdf5_close(creation);
    return ok || rc_fail_memory(error);
}

static bool find_backing_file(const rc_tree *tree, hid_t object, rc_array *array, rc_error *error) {
    char path[PATH_MAX];
    H5G_stat_t status;
    rc_file *backing = rc_arena_array(tree->arena, 1, sizeof *backing);
    if (!backing)
        return rc_fail_memory(error);
    if (H5Fget_name(object, path, sizeof path) < 0 ||
        !rc_read_driver_version(object, &backing->version) ||
        H5Gget_objinfo(object, ".", true, &status) < 0)
        return rc_array_fail(array, error, "cannot be opened: %s", rc_hdf5_why().text);
    array->backing = backing;
    rc_locator_of(array)->address = status.objno[0];
    return (backing->path = rc_arena_format(tree->arena, "%s", path)) || rc_fail_memory(error);
}

static bool open_dataset(const rc_tree *tree, hid_t dataset, rc_array *array, rc_error *error) {
    if (H5Iget_type(dataset) != H5I_DATASET)
        return rc_array_fail(array, error, "is no dataset");
    hid_t type = H5Dget_type(dataset), space = H5Dget_space(dataset);
    read_form(space, type, array);
    bool ok = is_plainly_contiguous(dataset, type, array) ||
              choose_way(tree, dataset, type, space, array, error);
    rc_hdf5_close(space, type);
    return ok;
}

static bool read_attribute(const rc_tree *tree, hid_t attribute, rc_array *array, rc_error *error) {
    hid_t type = H5Aget_type(attribute), space = H5Aget_space(attribute);
    hid_t in_memory = rc_type_in_memory(type, false);
    read_form(space, type, array);
    array->has_text_rows = false;
    if (array->holds != RC_HOLDS_NUMBERS)
        array->fault = H5Tget_class(type) == H5T_STRING ? "holds text, not numbers"
                                                        : "is an attribute that holds no numbers";
    bool ok = true;
    if (!array->fault) {
        void *values = rc_arena_array(tree->arena, (size_t)array->rows, rc_row_bytes(&array->row));
        array->values = values;
        ok = values ? H5Aread(attribute, in_memory, values) >= 0 ||
                          rc_array_fail(array, error, "cannot be read: %s", rc_hdf5_why().text)
                    : rc_fail_memory(error);
    }
    rc_hdf5_close(in_memory, space, type);
    return ok;
}

static bool open_attribute(const rc_tree *tree, hid_t object, const char *name, rc_array *array,
                           rc_error *error) {
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    bool ok = attribute >= 0
                  ? read_attribute(tree, attribute, array, error)
                  : rc_array_fail(array, error, "cannot be opened: %s", rc_hdf5_why().text);
    rc_hdf5_close(attribute);
    return ok;
}

static bool open_source(const rc_file *file, const char *object, bool whole, rc_arena *arena,
                        rc_array *source, rc_error *error) {
    return rc_hdf5_array_open(&(rc_tree){.file = file, .arena = arena}, object, NULL, whole, source,
                              error);
}

bool rc_array_borrow_virtual(const rc_array *array, const rc_virtual **virtual, rc_error *error) {
    return rc_virtual_borrow(array, open_source, virtual, error);
}

static bool open_virtual(const rc_tree *tree, rc_array *array, rc_error *error) {
    const rc_virtual *virtual;
    rc_locator_of(array)->sources = 0;
    if (!rc_array_borrow_virtual(array, &virtual, error))
        return false;
    rc_hdf5_lock();
    read_form(virtual->space, virtual->stored, array);
    rc_hdf5_unlock();
    rc_locator_of(array)->sources = virtual->hash;
    array->is_unreadable = virtual->fault != NULL;
    if (array->is_unreadable)
        array->fault = rc_arena_format(tree->arena, "%s", virtual->fault);
    rc_virtual_return(virtual);
    return !array->is_unreadable || array->fault || rc_fail_memory(error);
}

bool rc_hdf5_array_open(const rc_tree *tree, const char *object, const char *attribute, bool whole,
                        rc_array *array, rc_error *error) {
    *array = (rc_array){.container = &rc_hdf5_container,
                        .locator = rc_arena_array(tree->arena, 1, sizeof(rc_locator)),
                        .file = tree->file,
                        .backing = tree->file,
                        .path = attribute ? rc_arena_format(tree->arena, "%s@%s", object, attribute)
                                          : object,
                        .object = object,
                        .whole = whole,
                        .read_bytes = CHUNKED_READ_BYTES};
    if (!array->path || !array->locator)
        return rc_fail_memory(error);
    rc_locator *own = rc_locator_of(array);
    own->offset = -1;
    if (!attribute && rc_virtual_is_known(array))
        return open_virtual(tree, array, error);
    rc_object found;
    rc_error why;
    if (!rc_hdf5_enter_object(tree->file, object, &found, &why, error))
        return false;
    bool ok =
        (found.handle >= 0 || rc_array_fail(array, error, "cannot be opened: %s", why.message)) &&
        (!found.is_linked || find_backing_file(tree, found.handle, array, error)) &&
        (attribute ? open_attribute(tree, found.handle, attribute, array, error)
                   : open_dataset(tree, found.handle, array, error));
    rc_hdf5_unlock();
    array->is_chunked = own->chunking != NULL;
    if (own->offset >= 0)
        array->read_bytes = CONTIGUOUS_READ_BYTES;
    return ok && (!own->sources || open_virtual(tree, array, error));
}

bool rc_hdf5_fields(const rc_tree *tree, const rc_array *table, rc_fields *fields,
                    rc_error *error) {
    *fields = (rc_fields){0};
    hid_t dataset;
    if (!rc_hdf5_enter_array(table, &dataset, error))
        return false;
    hid_t type = H5Dget_type(dataset);
    bool ok = rc_type_fields(type, tree->arena, fields, error);
    rc_hdf5_close(type);
    rc_hdf5_unlock();
    return ok;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as its sources nest */
bool rc_array_draws_on(rc_store *store, const rc_array *array, const rc_file_version *file,
                       bool *does, rc_error *error) {
    const rc_file_version *own = &array->backing->version;
    *does = own->inode == file->inode && own->device == file->device;
    const rc_virtual *virtual;
    if (*does || !rc_locator_of(array)->sources)
        return true;
    if (!rc_array_borrow_virtual(array, &virtual, error))
        return false;
    bool ok = true;
    for (size_t i = 0; ok && !*does && !virtual->fault && i < virtual->count; i++)
        ok = rc_array_draws_on(store, &virtual->mappings[i].source, file, does, error);
    rc_virtual_return(virtual);
    return ok;
}

/* How many of the rows from `index` on are in order, and close enough for one read. */
static int32_t close_rows(rc_rows rows, int32_t index, int64_t row_bytes) {
    const int32_t *list = rows.list;
    int32_t end = index + 1;
    while (list && end < rows.count && list[end] >= list[end - 1] &&
           (list[end] - list[end - 1] - 1) * row_bytes <= BRIDGED_GAP_BYTES &&
           (list[end] - list[index] + 1) * row_bytes <= BRIDGED_READ_BYTES)
        end++;
    return end - index;
}

static bool read_from(int fd, const rc_array *array, rc_rows rows, char *out, rc_error *error) {
    size_t row_bytes = rc_row_bytes(&array->row);
    char bridged[BRIDGED_READ_BYTES];
    for (int32_t done = 0, length; done < rows.count; done += length) {
        int32_t row = rc_rows_at(rows, done), run = rc_rows_run(rows, done);
        length = MAX(run, close_rows(rows, done, (int64_t)row_bytes));
        int64_t first = array->first_row + row,
                count = rc_rows_at(rows, done + length - 1) - row + 1;
        const char *fault = rc_file_read(
            array->backing->path, fd, length > run ? bridged : out + done * row_bytes,
            count * row_bytes, rc_locator_of(array)->offset + first * (int64_t)row_bytes);
        if (fault)
            return rc_rows_fail(array, first, count, fault, error);
        for (int32_t i = done; length > run && i < done + length; i++)
            memcpy(out + i * row_bytes, bridged + (rows.list[i] - row) * row_bytes, row_bytes);
    }
    return true;
}

static bool shares_file(const rc_array *own, const rc_array *first) {
    return rc_locator_of(own)->offset >= 0 && own->file == first->file &&
           own->backing == first->backing;
}

/* Takes the requests from `*next` on that share its file. It needs no HDF5, so any number of
 * threads do it at once. */
static bool read_contiguous(const rc_array_request **next, const rc_array_request *end,
                            rc_error *error) {
    const rc_array *first = (*next)->array;
    int fd;
    if (!rc_file_open(first->backing, &fd, error))
        return false;
    bool ok = true;
    for (; ok && *next < end && shares_file((*next)->array, first); ++*next)
        ok = read_from(fd, (*next)->array, (*next)->rows, (*next)->out, error);
    ok = rc_array_check(first, fd, error) && ok;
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

static bool read_numbers(rc_store *store, const rc_array *source, rc_rows rows, size_t row_bytes,
                         void *out, rc_error *error) {
    return rc_row_bytes(&source->row) == row_bytes ? rc_array_read(store, source, rows, out, error)
                                                   : rc_array_fail(source, error, "has changed");
}

static bool read_virtual(rc_store *store, const rc_array *array, rc_source_reader *read,
                         rc_rows rows, size_t row_bytes, void *out, rc_error *error) {
    const rc_virtual *virtual;
    if (!rc_array_borrow_virtual(array, &virtual, error))
        return false;
    bool ok = rc_virtual_read(store, array, virtual, read, rows, row_bytes, out, error);
    rc_virtual_return(virtual);
    return rc_array_check(array, -1, error) && ok;
}

static bool read_through_library(rc_store *store, const rc_array *array, rc_rows rows,
                                 bool as_stored, size_t row_bytes, void *out, rc_error *error) {
    if (rc_locator_of(array)->sources)
        return read_virtual(store, array, as_stored ? rc_array_read_stored : read_numbers, rows,
                            row_bytes, out, error);
    hid_t dataset;
    if (!rc_chunks_validate(store, array, rows, error) ||
        !rc_hdf5_enter_array(array, &dataset, error))
        return false;
    hid_t stored = H5Dget_type(dataset), type = rc_type_in_memory(stored, as_stored);
    bool ok = read_as(dataset, array, rows, type, row_bytes, out, error);
    rc_hdf5_close(type, stored);
    rc_hdf5_unlock();
    return rc_array_check(array, -1, error) && ok;
}

bool rc_array_read_stored(rc_store *store, const rc_array *array, rc_rows rows, size_t row_bytes,
                          void *out, rc_error *error) {
    return read_through_library(store, array, rows, true, row_bytes, out, error);
}

static bool read_scattered(rc_store *store, const rc_array_request *request, rc_error *error) {
    const rc_array *array = request->array;
    if (!rc_locator_of(array)->chunking)
        return read_through_library(store, array, request->rows, false, rc_row_bytes(&array->row),
                                    request->out, error);
    rc_chunk_reader reader = rc_hdf5_chunk_reader(store, array);
    return rc_chunks_read_rows(&reader, array->first_row, request->rows, request->out, error);
}

bool rc_hdf5_read(rc_store *store, const rc_array_request *requests, size_t count,
                  rc_error *error) {
    bool ok = true;
    for (const rc_array_request *next = requests, *end = requests + count; ok && next < end;)
        ok = rc_locator_of(next->array)->offset >= 0 ? read_contiguous(&next, end, error)
                                                     : read_scattered(store, next++, error);
    return ok;
}

void rc_array_prefetch(rc_store *store, const rc_array *array, rc_rows rows) {
    const rc_locator *own = rc_locator_of(array);
    if (own->offset < 0 && !own->chunking)
        return;
    RC_FILE_CALL(array->backing->path);
    rc_chunk_reader reader = rc_hdf5_chunk_reader(store, array);
    rc_error ignored;
    bool ok = own->chunking ? rc_chunk_reader_open(&reader, &ignored)
                            : rc_file_open(array->backing, &reader.fd, &ignored);
    int64_t row_bytes = (int64_t)rc_row_bytes(&array->row);
    for (int32_t done = 0, length; ok && done < rows.count; done += length) {
        int64_t first = array->first_row + rc_rows_at(rows, done);
        length = rc_rows_run(rows, done);
        if (own->chunking)
            rc_chunks_prefetch(&reader, first, length);
        else
            rc_bytes_prefetch(reader.fd, own->offset + first * row_bytes, length * row_bytes);
    }
    rc_chunk_reader_close(&reader, ok, &ignored);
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
static bool check_is_ragged(const rc_array *array, rc_error *error) {
    hid_t dataset;
    if (!rc_hdf5_enter_array(array, &dataset, error))
        return false;
    hid_t type = H5Dget_type(dataset);
    bool is_ragged = H5Tget_class(type) == H5T_VLEN;
    rc_hdf5_close(type);
    rc_hdf5_unlock();
    return is_ragged || rc_array_fail(array, error, "has changed");
}

bool rc_array_read_ragged(rc_store *store, const rc_array *array, rc_rows rows, rc_blobs *blobs,
                          rc_error *error) {
    *blobs = (rc_blobs){.offsets = malloc(((size_t)rows.count + 1) * sizeof *blobs->offsets)};
    hvl_t *ragged = calloc((size_t)rows.count + 1, sizeof *ragged);
    bool ok = (ragged && blobs->offsets) || rc_fail_memory(error);
    ok = ok && check_is_ragged(array, error) &&
         rc_array_read_stored(store, array, rows, sizeof *ragged, ragged, error) &&
         join_ragged(ragged, rows.count, blobs, error);
    for (int32_t i = 0; ragged && i < rows.count; i++)
        free(ragged[i].p);
    free(ragged);
    return ok;
}
