#include "daemon/containers/hdf5/writing/output_file.h"

#include "daemon/containers/hdf5/handles.h"
#include "daemon/containers/hdf5/types.h"
#include "daemon/containers/hdf5/writing/write_driver.h"
#include "daemon/containers/layouts/metadata.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COPY_BYTES = 1 << 16 };

bool rc_writing_check(const rc_output_file *target, rc_error *error) {
    int failure = target->driver->failure;
    return !failure || rc_fail(error, RC_ERROR_RESOURCE, "cannot write %s: %s",
                               target->output->path, strerror(failure));
}

void rc_writing_error(const rc_output_file *target, const char *path, rc_error *error) {
    if (rc_writing_check(target, error))
        rc_error_set(error, RC_ERROR_DATA, "%s: %s: cannot be carried into %s: %s",
                     target->source->path, rc_hdf5_path(path), target->output->path,
                     rc_hdf5_why().text);
}

bool rc_refuse_references(const rc_output_file *target, const char *path, hid_t type,
                          rc_error *error) {
    return H5Tdetect_class(type, H5T_REFERENCE) <= 0 ||
           rc_fail(error, RC_ERROR_DATA,
                   "%s: %s: holds object references, such as dimension scales or MATLAB cells, "
                   "which cannot be carried into a new file",
                   target->source->path, rc_hdf5_path(path));
}

/* A group's own creation list also holds addresses in its file, so only the settings are taken. */
static hid_t creation_like(hid_t group, hid_t class) {
    hid_t old = H5Gget_create_plist(group), creation = H5Pcreate(class);
    unsigned links = 0, attributes = 0;
    H5Pget_link_creation_order(old, &links);
    H5Pget_attr_creation_order(old, &attributes);
    H5Pset_link_creation_order(creation, links);
    H5Pset_attr_creation_order(creation, attributes);
    rc_hdf5_close(old);
    return creation;
}

static bool create_file(rc_output_file *target, hid_t source, hsize_t *user_block,
                        rc_error *error) {
    hid_t root = H5Gopen2(source, "/", H5P_DEFAULT), old = H5Fget_create_plist(source);
    hid_t creation = creation_like(root, H5P_FILE_CREATE), access = H5Pcreate(H5P_FILE_ACCESS);
    H5F_info2_t info = {0};
    H5Fget_info2(source, &info);
    H5Pget_userblock(old, user_block);
    /* Whatever opened the source must open this, and only newer formats hold large attributes. */
    H5F_libver_t oldest = info.super.version >= 3   ? H5F_LIBVER_V110
                          : info.super.version == 2 ? H5F_LIBVER_V18
                                                    : H5F_LIBVER_EARLIEST;
    bool ok = (H5Pset_userblock(creation, *user_block) >= 0 &&
               H5Pset_libver_bounds(access, oldest, H5F_LIBVER_LATEST) >= 0 &&
               rc_write_driver_attach(target->driver, access) &&
               (target->handle =
                    H5Fcreate(target->output->partial, H5F_ACC_TRUNC, creation, access)) >= 0) ||
              rc_writing_fail(target, "", error);
    hid_t own_root = ok ? H5Gopen2(target->handle, "/", H5P_DEFAULT) : H5I_INVALID_HID;
    ok = ok && rc_attributes_copy(target, "", root, own_root, error);
    rc_hdf5_close(own_root, access, creation, old, root);
    return ok;
}

static bool copy_user_block(const rc_output_file *target, hsize_t size, rc_error *error) {
    int fd = open(target->source->path, O_RDONLY | O_CLOEXEC);
    bool ok = fd >= 0 || rc_file_fail(target->source->path, error);
    char bytes[COPY_BYTES];
    for (hsize_t done = 0; ok && done < size; done += sizeof bytes) {
        size_t part = size - done < sizeof bytes ? size - done : sizeof bytes;
        const char *fault = rc_file_read(target->source->path, fd, bytes, part, (int64_t)done);
        ok = fault ? rc_fail(error, RC_ERROR_DATA, "%s: %s", target->source->path, fault)
                   : rc_atomic_file_append(target->output, bytes, part, error);
    }
    if (fd >= 0)
        close(fd);
    return ok;
}

bool rc_output_file_open(rc_output_file *target, rc_store *store, const rc_file *source,
                         rc_atomic_file *output, rc_error *error) {
    *target = (rc_output_file){store, source, output, calloc(1, sizeof(rc_write_driver)),
                               H5I_INVALID_HID};
    if (!target->driver)
        return rc_fail_memory(error);
    target->driver->fd = output->fd;
    hid_t file;
    hsize_t user_block = 0;
    if (!rc_hdf5_enter(source, &file, error))
        return rc_output_file_close(target, false, error);
    bool ok = create_file(target, file, &user_block, error);
    rc_hdf5_unlock();
    ok = ok && (user_block == 0 || copy_user_block(target, user_block, error));
    return ok || rc_output_file_close(target, false, error);
}

bool rc_output_file_close(rc_output_file *target, bool ok, rc_error *error) {
    rc_hdf5_lock();
    if (target->handle >= 0 && H5Fclose(target->handle) < 0 && ok)
        ok = rc_writing_fail(target, "", error);
    rc_hdf5_unlock();
    ok = ok && rc_writing_check(target, error) && rc_file_check(target->source, -1, error);
    free(target->driver);
    return ok;
}

bool rc_output_file_add_group(const rc_output_file *target, const char *group, rc_error *error) {
    hid_t file;
    if (!rc_hdf5_enter(target->source, &file, error))
        return false;
    hid_t old = H5Gopen2(file, group, H5P_DEFAULT), own = H5I_INVALID_HID;
    bool ok = old >= 0 || rc_fail(error, RC_ERROR_DATA, "%s: %s: cannot be opened: %s",
                                  target->source->path, group, rc_hdf5_why().text);
    if (ok) {
        hid_t creation = creation_like(old, H5P_GROUP_CREATE);
        own = H5Gcreate2(target->handle, group, H5P_DEFAULT, creation, H5P_DEFAULT);
        ok = own >= 0 ? rc_attributes_copy(target, group, old, own, error)
                      : rc_writing_fail(target, group, error);
        rc_hdf5_close(creation);
    }
    rc_hdf5_close(own, old);
    rc_hdf5_unlock();
    return ok;
}

bool rc_output_file_remove(const rc_output_file *target, const char *path, rc_error *error) {
    rc_hdf5_lock();
    bool ok = H5Lexists(target->handle, path, H5P_DEFAULT) == 0 ||
              H5Ldelete(target->handle, path, H5P_DEFAULT) >= 0 ||
              rc_writing_fail(target, path, error);
    rc_hdf5_unlock();
    return ok;
}

bool rc_output_file_overwrite(const rc_output_file *target, const rc_array *array,
                              const double *values, rc_error *error) {
    for (int32_t row = 0; row < array->rows; row++) {
        uint64_t element;
        if (!rc_element_set(&element, array->row.dtype, 0, values[row]) ||
            fabsl(rc_element_at(&element, array->row.dtype, 0) - values[row]) >
                fmin(1e-7 * fabs(values[row]), 0.1))
            return rc_array_fail(array, error, "is %s, which cannot hold its new value %g",
                                 rc_dtype_name(array->row.dtype), values[row]);
    }
    rc_hdf5_lock();
    hid_t dataset = H5Dopen2(target->handle, array->object, H5P_DEFAULT);
    bool ok = (dataset >= 0 &&
               H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0) ||
              rc_writing_fail(target, array->object, error);
    rc_hdf5_close(dataset);
    rc_hdf5_unlock();
    return ok;
}

typedef struct attribute_copy {
    const rc_output_file *target;
    const char *path;
    hid_t to;
    rc_error *error;
    bool began, failed;
} attribute_copy;

static bool create_attribute(const rc_output_file *target, const char *path, hid_t object,
                             const char *name, hid_t type, hid_t space, const void *values,
                             rc_error *error) {
    hid_t attribute = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    bool ok = (attribute >= 0 && H5Awrite(attribute, type, values) >= 0) ||
              rc_writing_fail(target, path, error);
    rc_hdf5_close(attribute);
    return ok;
}

static herr_t copy_attribute(hid_t from, const char *name, const H5A_info_t *info, void *context) {
    (void)info;
    attribute_copy *c = context;
    hid_t attribute = H5Aopen(from, name, H5P_DEFAULT), stored = H5Aget_type(attribute);
    hid_t type = H5Tcopy(stored); /* which frees a named type from its file */
    hid_t space = H5Aget_space(attribute);
    hssize_t count = H5Sget_simple_extent_npoints(space);
    void *values = calloc(count > 0 ? (size_t)count : 1, H5Tget_size(type) + 1);
    bool ok = (values || rc_fail_memory(c->error)) &&
              rc_refuse_references(c->target, c->path, type, c->error) &&
              (H5Aread(attribute, type, values) >= 0 ||
               rc_fail(c->error, RC_ERROR_DATA, "%s: %s@%s: cannot be read: %s",
                       c->target->source->path, c->path, name, rc_hdf5_why().text));
    if (ok) {
        ok = create_attribute(c->target, c->path, c->to, name, type, space, values, c->error);
        if (rc_type_is_variable(type))
            H5Dvlen_reclaim(type, space, H5P_DEFAULT, values);
    }
    free(values);
    rc_hdf5_close(space, type, stored, attribute);
    c->began = true;
    c->failed = !ok;
    return ok ? 0 : -1;
}

bool rc_attributes_copy(const rc_output_file *target, const char *path, hid_t from, hid_t to,
                        rc_error *error) {
    attribute_copy c = {target, path, to, error, false, false};
    /* The first fails at once where the order of making was not kept. */
    bool ok =
        H5Aiterate2(from, H5_INDEX_CRT_ORDER, H5_ITER_INC, NULL, copy_attribute, &c) >= 0 ||
        (!c.began && H5Aiterate2(from, H5_INDEX_NAME, H5_ITER_INC, NULL, copy_attribute, &c) >= 0);
    return ok || (!c.failed &&
                  rc_fail(error, RC_ERROR_DATA, "%s: %s: its attributes cannot be listed: %s",
                          target->source->path, path, rc_hdf5_why().text));
}

/* A new value, and its type in memory. Unless it `fits` the old attribute, that is made anew. */
typedef struct attribute_change {
    const char *text;
    double number;
    hid_t type;
    bool fits;
    uint64_t bytes; /* the number in `type` */
} attribute_change;

static void plan_text(hid_t old, attribute_change *c) {
    bool is_text = old >= 0 && H5Tget_class(old) == H5T_STRING;
    c->type = H5Tcopy(is_text ? old : H5T_C_S1);
    c->fits = is_text && H5Tis_variable_str(old) > 0;
    if (is_text && !c->fits)
        H5Tset_size(c->type, strlen(c->text) + (H5Tget_strpad(old) == H5T_STR_NULLTERM));
    if (!is_text) {
        H5Tset_size(c->type, H5T_VARIABLE);
        H5Tset_cset(c->type, H5T_CSET_UTF8);
    }
}

static void plan_number(hid_t old, attribute_change *c) {
    rc_row_type row = {.elements = 1};
    c->fits = old >= 0 && rc_type_numbers(old, &row) && row.rank == 0 && row.dtype != RC_BOOL &&
              rc_element_set(&c->bytes, row.dtype, 0, c->number) &&
              rc_element_at(&c->bytes, row.dtype, 0) ==
                  (row.dtype == RC_FLOAT32 ? (float)c->number : c->number);
    c->type = c->fits ? rc_type_in_memory(old, false) : H5Tcopy(H5T_NATIVE_DOUBLE);
    if (!c->fits)
        rc_element_set(&c->bytes, RC_FLOAT64, 0, c->number);
}

static bool set_attribute(const rc_output_file *target, const char *path, const char *name,
                          attribute_change c, rc_error *error) {
    rc_hdf5_lock();
    hid_t object = H5Oopen(target->handle, rc_hdf5_path(path), H5P_DEFAULT);
    bool exists = H5Aexists(object, name) > 0;
    hid_t attribute = exists ? H5Aopen(object, name, H5P_DEFAULT) : H5I_INVALID_HID;
    hid_t old = exists ? H5Aget_type(attribute) : H5I_INVALID_HID;
    hid_t space = exists ? H5Aget_space(attribute) : H5I_INVALID_HID;
    bool is_one = exists && H5Sget_simple_extent_npoints(space) == 1;
    if (!is_one) {
        rc_hdf5_close(space);
        space = H5Screate(H5S_SCALAR);
    }
    (c.text ? plan_text : plan_number)(is_one ? old : H5I_INVALID_HID, &c);
    const void *value = !c.text                          ? (const void *)&c.bytes
                        : H5Tis_variable_str(c.type) > 0 ? (const void *)&c.text
                                                         : c.text;
    bool ok =
        !c.fits || H5Awrite(attribute, c.type, value) >= 0 || rc_writing_fail(target, path, error);
    rc_hdf5_close(attribute);
    if (!c.fits)
        ok = (!exists || H5Adelete(object, name) >= 0 || rc_writing_fail(target, path, error)) &&
             create_attribute(target, path, object, name, c.type, space, value, error);
    rc_hdf5_close(c.type, space, old, object);
    rc_hdf5_unlock();
    return ok;
}

bool rc_output_file_set_number(const rc_output_file *target, const char *path, const char *name,
                               double value, rc_error *error) {
    return set_attribute(target, path, name, (attribute_change){.number = value}, error);
}

bool rc_output_file_set_text(const rc_output_file *target, const char *path, const char *name,
                             const char *text, rc_error *error) {
    return set_attribute(target, path, name, (attribute_change){.text = text}, error);
}

bool rc_output_file_set_rate(const rc_output_file *target, const rc_tree *tree, const char *path,
                             double hz, rc_error *error) {
    rc_names present;
    bool ok = rc_tree_list_attributes(tree, path, &present, error), changes;
    for (size_t i = 0; ok && i < present.count; i++) {
        const char *name = present.names[i], *text;
        ok = rc_metadata_restate(tree, path, name, hz, &changes, &text, error) &&
             (!changes || set_attribute(target, path, name,
                                        (attribute_change){.text = text, .number = hz}, error));
    }
    return ok;
}
