/* What an array holds, and which way its rows are best read. */
#include "daemon/containers/chunks/chunks.h"
#include "daemon/containers/hdf5/read_driver.h"
#include "daemon/containers/hdf5/types.h"
#include "daemon/containers/hdf5/virtual/virtual.h"

#include <limits.h>
#include <stdarg.h>
#include <string.h>

void rc_array_error(const rc_array *array, rc_error *error, const char *format, ...) {
    char message[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    rc_error_set(error, RC_ERROR_DATA, "%s: %s: %s", array->file->path, array->path, message);
}

rc_identity rc_array_identity(const rc_array *array) {
    const char *texts[] = {array->file->path, array->holder->path, array->object};
    uint64_t versions[] = {rc_file_hash(array->file, 0), rc_file_hash(array->holder, 0),
                           array->address};
    rc_identity identity = {0};
    rc_identity_add(&identity, versions, sizeof versions);
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        rc_identity_add(&identity, texts[i], strlen(texts[i]));
    return identity;
}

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

/* HDF5 opens those files behind our driver's back, and reads what they lack as zeros. */
const char *rc_storage_fault(hid_t creation) {
    return H5Pget_external_count(creation) > 0
               ? "uses external storage, which robocached cannot read; copy it into the file with "
                 "h5repack"
               : NULL;
}

/* Spares most datasets the copy of their creation list. Only contiguous data in the file itself has
 * an offset; the false one behind a user block is odd. */
static bool is_plainly_contiguous(hid_t dataset, hid_t type, rc_array *array) {
    haddr_t offset = array->fault ? HADDR_UNDEF : H5Dget_offset(dataset);
    if (offset % 2 || offset > array->holder->version.size || !lies_as_in_memory(type))
        return false;
    array->offset = (int64_t)offset;
    return true;
}

static bool choose_way(const rc_tree *tree, hid_t dataset, hid_t type, hid_t space, rc_array *array,
                       rc_error *error) {
    hid_t creation = H5Dget_create_plist(dataset);
    H5D_layout_t layout = H5Pget_layout(creation);
    const char *own_fault = array->fault;
    array->sources = layout == H5D_VIRTUAL; /* they are found once the library is free again */
    array->fault = rc_storage_fault(creation);
    if (!array->fault)
        array->fault = rc_chunks_fault(tree->arena, creation, H5Tget_size(type));
    array->is_unreadable = array->fault != NULL;
    array->fault = array->fault ? array->fault : own_fault;
    bool direct = !array->fault && lies_as_in_memory(type);
    if (direct && layout == H5D_CONTIGUOUS)
        array->offset = contiguous_offset(dataset);
    bool ok = !direct || layout != H5D_CHUNKED || array->whole ||
              rc_chunks_describe(tree->arena, dataset, space, creation, H5Tget_size(type), array);
    rc_hdf5_close(creation);
    return ok || rc_fail_memory(error);
}

static bool find_holder(const rc_tree *tree, hid_t object, rc_array *array, rc_error *error) {
    char path[PATH_MAX];
    H5G_stat_t status;
    rc_file *holder = rc_arena_array(tree->arena, 1, sizeof *holder);
    if (!holder)
        return rc_fail_memory(error);
    if (H5Fget_name(object, path, sizeof path) < 0 ||
        !rc_read_driver_version(object, &holder->version) ||
        H5Gget_objinfo(object, ".", true, &status) < 0)
        return rc_array_fail(array, error, "cannot be opened: %s", rc_hdf5_why().text);
    array->holder = holder;
    array->address = status.objno[0];
    return (holder->path = rc_arena_format(tree->arena, "%s", path)) || rc_fail_memory(error);
}

static bool open_dataset(const rc_tree *tree, hid_t dataset, rc_array *array, rc_error *error) {
    if (H5Iget_type(dataset) != H5I_DATASET)
        return rc_array_fail(array, error, "is no dataset");
    hid_t type = H5Dget_type(dataset), space = H5Dget_space(dataset);
    read_form(space, type, array);
    bool ok = is_plainly_contiguous(dataset, type, array) ||
              choose_way(tree, dataset, type, space, array, error);
    rc_hdf5_close(space);
    rc_hdf5_close(type);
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
    rc_hdf5_close(in_memory);
    rc_hdf5_close(space);
    rc_hdf5_close(type);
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

static bool open_virtual(const rc_tree *tree, rc_array *array, rc_error *error) {
    const rc_virtual *virtual;
    array->sources = 0;
    if (!rc_virtual_borrow(tree->store, array, &virtual, error))
        return false;
    rc_store_lock(tree->store);
    read_form(virtual->space, virtual->stored, array);
    rc_store_leave(tree->store);
    array->sources = virtual->hash;
    array->is_unreadable = virtual->fault != NULL;
    if (array->is_unreadable)
        array->fault = rc_arena_format(tree->arena, "%s", virtual->fault);
    rc_virtual_return(tree->store, virtual);
    return !array->is_unreadable || array->fault || rc_fail_memory(error);
}

bool rc_array_open(const rc_tree *tree, const char *object, const char *attribute, bool whole,
                   rc_array *array, rc_error *error) {
    *array = (rc_array){.file = tree->file,
                        .holder = tree->file,
                        .path = attribute ? rc_arena_format(tree->arena, "%s@%s", object, attribute)
                                          : object,
                        .object = object,
                        .whole = whole,
                        .offset = -1};
    if (!array->path)
        return rc_fail_memory(error);
    if (!attribute && rc_virtual_is_known(tree->store, array))
        return open_virtual(tree, array, error);
    rc_object found;
    rc_error why;
    if (!rc_store_enter_object(tree->store, tree->file, object, &found, &why, error))
        return false;
    bool ok =
        (found.handle >= 0 || rc_array_fail(array, error, "cannot be opened: %s", why.message)) &&
        (!found.is_linked || find_holder(tree, found.handle, array, error)) &&
        (attribute ? open_attribute(tree, found.handle, attribute, array, error)
                   : open_dataset(tree, found.handle, array, error));
    rc_store_leave(tree->store);
    return ok && (!array->sources || open_virtual(tree, array, error));
}

bool rc_array_fields(const rc_tree *tree, const rc_array *table, rc_fields *fields,
                     rc_error *error) {
    *fields = (rc_fields){0};
    hid_t dataset;
    if (!rc_store_enter_array(tree->store, table, &dataset, error))
        return false;
    hid_t type = H5Dget_type(dataset);
    bool ok = rc_type_fields(type, tree->arena, fields, error);
    rc_hdf5_close(type);
    rc_store_leave(tree->store);
    return ok;
}
