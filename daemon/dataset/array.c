#include "daemon/dataset/array.h"

#include "daemon/base/text.h"
#include "daemon/dataset/library.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

static bool is_bool(hid_t type) {
    int8_t no = -1, yes = -1;
    return H5Tget_size(type) == 1 && H5Tget_nmembers(type) == 2 &&
           H5Tget_member_value(type, 0, &no) >= 0 && H5Tget_member_value(type, 1, &yes) >= 0 &&
           no == 0 && yes == 1;
}

static bool integer_dtype(hid_t type, rc_dtype *dtype) {
    bool is_signed = H5Tget_sign(type) != H5T_SGN_NONE;
    for (rc_dtype each = RC_INT8; each <= RC_UINT64; each++)
        if (rc_dtype_size(each) == H5Tget_size(type) && rc_dtype_is_signed(each) == is_signed) {
            *dtype = each;
            return true;
        }
    return false;
}

static bool float_dtype(hid_t type, rc_dtype *dtype) {
    static const size_t exponent_bits[] = {
        [RC_FLOAT16] = 5, [RC_BFLOAT16] = 8, [RC_FLOAT32] = 8, [RC_FLOAT64] = 11};
    size_t exponent = 0;
    H5Tget_fields(type, NULL, NULL, &exponent, NULL, NULL);
    for (rc_dtype each = RC_FLOAT16; each <= RC_FLOAT64; each++)
        if (rc_dtype_size(each) == H5Tget_size(type) && exponent_bits[each] == exponent &&
            H5Tget_precision(type) == 8 * rc_dtype_size(each)) {
            *dtype = each;
            return true;
        }
    return false;
}

static bool dtype_of(hid_t type, rc_dtype *dtype, rc_error *error) {
    H5T_class_t class = H5Tget_class(type);
    *dtype = RC_BOOL;
    if ((class == H5T_ENUM && is_bool(type)) ||
        ((class == H5T_ENUM || class == H5T_INTEGER) && integer_dtype(type, dtype)) ||
        (class == H5T_FLOAT && float_dtype(type, dtype)))
        return true;
    const char *what = class == H5T_STRING     ? "text"
                       : class == H5T_COMPOUND ? "a compound table"
                       : class == H5T_VLEN     ? "rows of variable length"
                                               : "a type that is no plain number";
    return rc_fail(error, RC_ERROR_DATA, "holds %s, which this version cannot read as a stream",
                   what);
}

/* The stored type as the host lays it out. HDF5 has no native half types, so floats only swap. */
static hid_t memory_type_of(hid_t stored) {
    if (H5Tget_class(stored) != H5T_FLOAT)
        return H5Tget_native_type(stored, H5T_DIR_ASCEND);
    hid_t type = H5Tcopy(stored);
    H5Tset_order(type, H5T_ORDER_LE);
    return type;
}

static bool read_shape(hid_t dataset, rc_array *array, rc_error *error) {
    hsize_t extent[H5S_MAX_RANK];
    hid_t space = H5Dget_space(dataset);
    int rank = H5Sget_simple_extent_dims(space, extent, NULL);
    rc_hdf5_close(space);
    if (rank < 1)
        return rc_fail(error, RC_ERROR_DATA, "is a single value, with no time axis");
    if (rank > RC_MAX_ROW_RANK + 1)
        return rc_fail(error, RC_ERROR_DATA, "has more than %d axes", RC_MAX_ROW_RANK + 1);
    if (extent[0] == 0 || extent[0] >= INT32_MAX)
        return rc_fail(error, RC_ERROR_DATA, "has %s rows", extent[0] ? "2^31 or more" : "no");
    array->rows = (int32_t)extent[0];
    rc_row_type *row = &array->row;
    row->rank = rank - 1;
    row->elements = 1;
    for (int axis = 0; axis < row->rank; axis++) {
        hsize_t length = extent[axis + 1];
        if (length == 0 || length > INT32_MAX / rc_row_bytes(row))
            return rc_fail(error, RC_ERROR_DATA, "has %s",
                           length ? "rows of 2 GiB or more" : "empty rows");
        row->shape[axis] = (int64_t)length;
        row->elements *= (int64_t)length;
    }
    return true;
}

static bool check_storage(hid_t creation, rc_error *error) {
    /* Their sources cannot be watched, and HDF5 reads a missing one as zeros. */
    if (H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) > 0)
        return rc_fail(error, RC_ERROR_DATA,
                       "is a virtual dataset or uses external storage, which this version cannot "
                       "read; copy it into the file with h5repack");
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        char name[64] = "";
        H5Z_filter_t filter =
            H5Pget_filter2(creation, (unsigned)i, NULL, NULL, NULL, sizeof name, name, NULL);
        if (H5Zfilter_avail(filter) <= 0)
            return rc_fail(error, RC_ERROR_DATA,
                           "is compressed with filter %d (%s), which this version cannot read; "
                           "gzip works",
                           filter, name);
    }
    return true;
}

static bool find_holder(const rc_tree *tree, hid_t dataset, rc_array *array, rc_error *error) {
    char path[PATH_MAX] = "";
    H5Fget_name(dataset, path, sizeof path);
    array->holder = tree->file;
    return strcmp(path, tree->file->path) == 0 ||
           rc_file_stat(path, tree->arena, &array->holder, error);
}

static int64_t direct_offset(hid_t dataset, hid_t type, hid_t creation) {
    hid_t in_memory = memory_type_of(type);
    /* Behind a user block an unwritten dataset reports a false offset, so its status comes first.
     */
    H5D_space_status_t status;
    bool direct = H5Pget_layout(creation) == H5D_CONTIGUOUS && H5Tequal(type, in_memory) > 0 &&
                  H5Dget_space_status(dataset, &status) >= 0 &&
                  status == H5D_SPACE_STATUS_ALLOCATED;
    rc_hdf5_close(in_memory);
    haddr_t offset = direct ? H5Dget_offset(dataset) : HADDR_UNDEF;
    return offset == HADDR_UNDEF ? -1 : (int64_t)offset;
}

static bool describe(const rc_tree *tree, hid_t dataset, rc_array *array, rc_error *error) {
    hid_t type = H5Dget_type(dataset), creation = H5Dget_create_plist(dataset);
    bool ok = dtype_of(type, &array->row.dtype, error) && read_shape(dataset, array, error) &&
              check_storage(creation, error) && find_holder(tree, dataset, array, error);
    if (ok)
        array->offset = direct_offset(dataset, type, creation);
    else
        rc_error_prefix(error, "%s: %s", tree->file->path, array->path);
    rc_hdf5_close(creation);
    rc_hdf5_close(type);
    return ok;
}

static bool is_field_of(const rc_tree *tree, const char *group, const char *name,
                        const char *table) {
    rc_node_kind kind = RC_NODE_MISSING;
    return strncmp(name, table, strlen(table)) == 0 && name[strlen(table)] == '/' &&
           rc_tree_kind(tree, group, table, &kind, NULL) && kind == RC_NODE_DATASET;
}

static void explain_absence(const rc_tree *tree, const char *group, const char *name,
                            const rc_array *array, const char *reason, rc_error *error) {
    rc_arena scratch = {0};
    rc_tree view = {tree->store, tree->file, &scratch};
    rc_node_kind kind = RC_NODE_MISSING;
    rc_names present = {0};
    rc_tree_kind(&view, group, name, &kind, NULL);
    rc_tree_list(&view, kind == RC_NODE_GROUP ? array->path : group, true, &present, NULL);
    const char *nearest = rc_nearest_word(name, present.names, present.count);
    if (kind == RC_NODE_GROUP && nearest)
        rc_error_set(error, RC_ERROR_DATA, "is a group; name a dataset in it, such as '%s/%s'",
                     name, present.names[0]);
    else if (kind == RC_NODE_GROUP)
        rc_error_set(error, RC_ERROR_DATA, "is an empty group");
    else if (strpbrk(name, "*@"))
        rc_error_set(error, RC_ERROR_DATA,
                     "no such dataset, and this version supports no '*' or '@' in a path");
    else if (nearest && is_field_of(&view, group, name, nearest))
        rc_error_set(error, RC_ERROR_DATA,
                     "'%s' is a dataset, and this version reads no fields of tables", nearest);
    else if (nearest && strcmp(nearest, name) != 0)
        rc_error_set(error, RC_ERROR_DATA, "no such dataset; the nearest name is '%s'", nearest);
    else
        rc_error_set(error, RC_ERROR_DATA, "cannot be opened: %s", reason);
    rc_error_prefix(error, "%s: %s", tree->file->path, array->path);
    rc_arena_free(&scratch);
}

bool rc_array_open(const rc_tree *tree, const char *group, const char *name, rc_array *array,
                   rc_error *error) {
    *array = (rc_array){.file = tree->file, .path = rc_tree_join(tree, group, name)};
    if (!array->path)
        return rc_fail_memory(error);
    hid_t file;
    if (!rc_store_enter(tree->store, tree->file, &file, error))
        return false;
    hid_t dataset = H5Dopen2(file, array->path, H5P_DEFAULT);
    if (dataset < 0) {
        rc_hdf5_reason reason = rc_hdf5_why();
        rc_store_leave(tree->store);
        explain_absence(tree, group, name, array, reason.text, error);
        return false;
    }
    bool ok = describe(tree, dataset, array, error);
    rc_hdf5_close(dataset);
    rc_store_leave(tree->store);
    return ok;
}

/* How many of the rows from `index` on follow each other in the file. */
static int32_t run_length(rc_rows rows, int32_t index) {
    if (!rows.list)
        return rows.count - index;
    int32_t length = 1;
    while (index + length < rows.count && rows.list[index + length] == rows.list[index] + length)
        length++;
    return length;
}

static bool fail_rows(const rc_array *array, int32_t first, int32_t count, const char *reason,
                      rc_error *error) {
    return rc_fail(error, RC_ERROR_DATA, "%s: %s: cannot read rows %d to %d: %s", array->file->path,
                   array->path, first, first + count - 1, reason);
}

/* Returns why it failed, or NULL. */
static const char *read_exactly(int fd, char *out, size_t size, int64_t offset) {
    while (size > 0) {
        ssize_t got = pread(fd, out, size, offset);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return got ? strerror(errno) : "the file ends before them";
        out += got, offset += got, size -= (size_t)got;
    }
    return NULL;
}

/* Needs no HDF5, so any number of threads do it at once. */
static bool read_directly(const rc_array *array, rc_rows rows, char *out, rc_error *error) {
    int fd = open(array->holder->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return rc_file_fail(array->holder->path, error);
    size_t row_bytes = rc_row_bytes(&array->row);
    bool ok = true;
    for (int32_t done = 0, length; ok && done < rows.count; done += length) {
        int32_t first = rc_rows_at(rows, done);
        length = run_length(rows, done);
        const char *fault = read_exactly(fd, out + done * row_bytes, length * row_bytes,
                                         array->offset + first * (int64_t)row_bytes);
        ok = !fault || fail_rows(array, first, length, fault, error);
    }
    ok = rc_file_check(array->holder, fd, error) && ok;
    close(fd);
    return ok;
}

static bool read_runs(hid_t dataset, const rc_array *array, rc_rows rows, char *out,
                      rc_error *error) {
    hid_t stored = H5Dget_type(dataset), type = memory_type_of(stored);
    hid_t space = H5Dget_space(dataset);
    hsize_t start[H5S_MAX_RANK] = {0}, extent[H5S_MAX_RANK] = {0};
    for (int axis = 0; axis < array->row.rank; axis++)
        extent[axis + 1] = (hsize_t)array->row.shape[axis];
    /* The file may have been rewritten: what is read must fit `out` whatever it now holds. */
    bool ok = (H5Tget_size(type) == rc_dtype_size(array->row.dtype) &&
               H5Sget_simple_extent_ndims(space) == array->row.rank + 1) ||
              fail_rows(array, 0, array->rows, "the dataset is gone or has changed", error);
    for (int32_t done = 0, length; ok && done < rows.count; done += length) {
        int32_t first = rc_rows_at(rows, done);
        length = run_length(rows, done);
        start[0] = (hsize_t)first;
        extent[0] = (hsize_t)length;
        hid_t target = H5Screate_simple(array->row.rank + 1, extent, NULL);
        ok = (H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, extent, NULL) >= 0 &&
              H5Dread(dataset, type, target, space, H5P_DEFAULT,
                      out + done * rc_row_bytes(&array->row)) >= 0) ||
             fail_rows(array, first, length, rc_hdf5_why().text, error);
        rc_hdf5_close(target);
    }
    rc_hdf5_close(space);
    rc_hdf5_close(type);
    rc_hdf5_close(stored);
    return ok;
}

bool rc_array_read(rc_store *store, const rc_array *array, rc_rows rows, void *out,
                   rc_error *error) {
    if (array->offset >= 0)
        return read_directly(array, rows, out, error);
    /* Where a file says never to fill unwritten chunks, HDF5 leaves these bytes as they are. */
    memset(out, 0, rows.count * rc_row_bytes(&array->row));
    hid_t file;
    if (!rc_store_enter(store, array->file, &file, error))
        return false;
    hid_t dataset = H5Dopen2(file, array->path, H5P_DEFAULT);
    bool ok = read_runs(dataset, array, rows, out, error);
    rc_hdf5_close(dataset);
    rc_store_leave(store);
    /* Afterwards, because HDF5 reads what has been cut off a file as zeros. */
    return rc_file_check(array->file, -1, error) &&
           (array->holder == array->file || rc_file_check(array->holder, -1, error)) && ok;
}
