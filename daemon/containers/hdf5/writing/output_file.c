#include "daemon/base/limits.h"
#include "daemon/containers/hdf5/handles.h"
#include "daemon/containers/hdf5/properties.h"
#include "daemon/containers/hdf5/writing/writing.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COPY_BYTES = 1 << 16 };

bool rc_writing_check(const rc_output_file *replica, rc_error *error) {
    int failure = replica->driver->failure;
    return !failure || rc_fail(error, RC_ERROR_RESOURCE, "cannot write %s: %s",
                               replica->output->path, strerror(failure));
}

void rc_writing_error(const rc_output_file *replica, const char *path, rc_error *error) {
    if (rc_writing_check(replica, error))
        rc_error_set(error, RC_ERROR_DATA, "%s: %s: cannot be carried into %s: %s",
                     replica->source->path, rc_hdf5_path(path), replica->output->path,
                     rc_hdf5_why().text);
}

bool rc_refuse_references(const rc_output_file *replica, const char *path, hid_t type,
                          rc_error *error) {
    return H5Tdetect_class(type, H5T_REFERENCE) <= 0 ||
           rc_fail(error, RC_ERROR_DATA,
                   "%s: %s: holds object references, such as dimension scales or MATLAB cells, "
                   "which cannot be carried into a new file",
                   replica->source->path, rc_hdf5_path(path));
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

static bool create_file(rc_output_file *replica, hid_t source, hsize_t *user_block,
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
               rc_write_driver_attach(replica->driver, access) &&
               (replica->handle =
                    H5Fcreate(replica->output->partial, H5F_ACC_TRUNC, creation, access)) >= 0) ||
              rc_writing_fail(replica, "", error);
    hid_t own_root = ok ? H5Gopen2(replica->handle, "/", H5P_DEFAULT) : H5I_INVALID_HID;
    ok = ok && rc_attributes_copy(replica, "", root, own_root, error);
    rc_hdf5_close(own_root);
    rc_hdf5_close(access);
    rc_hdf5_close(creation);
    rc_hdf5_close(old);
    rc_hdf5_close(root);
    return ok;
}

static bool copy_user_block(const rc_output_file *replica, hsize_t size, rc_error *error) {
    int fd = open(replica->source->path, O_RDONLY | O_CLOEXEC);
    bool ok = fd >= 0 || rc_file_fail(replica->source->path, error);
    char bytes[COPY_BYTES];
    for (hsize_t done = 0; ok && done < size; done += sizeof bytes) {
        size_t part = size - done < sizeof bytes ? size - done : sizeof bytes;
        const char *fault = rc_file_read(replica->source->path, fd, bytes, part, (int64_t)done);
        ok = fault ? rc_fail(error, RC_ERROR_DATA, "%s: %s", replica->source->path, fault)
                   : rc_atomic_file_append(replica->output, bytes, part, error);
    }
    if (fd >= 0)
        close(fd);
    return ok;
}

bool rc_output_file_open(rc_output_file *replica, rc_store *store, const rc_file *source,
                         rc_atomic_file *output, rc_error *error) {
    *replica = (rc_output_file){store, source, output, calloc(1, sizeof(rc_write_driver)),
                                H5I_INVALID_HID};
    if (!replica->driver)
        return rc_fail_memory(error);
    replica->driver->fd = output->fd;
    hid_t file;
    hsize_t user_block = 0;
    if (!rc_hdf5_enter(source, &file, error))
        return rc_output_file_close(replica, false, error);
    bool ok = create_file(replica, file, &user_block, error);
    rc_hdf5_unlock();
    ok = ok && (user_block == 0 || copy_user_block(replica, user_block, error));
    return ok || rc_output_file_close(replica, false, error);
}

bool rc_output_file_close(rc_output_file *replica, bool ok, rc_error *error) {
    rc_hdf5_lock();
    if (replica->handle >= 0 && H5Fclose(replica->handle) < 0 && ok)
        ok = rc_writing_fail(replica, "", error);
    rc_hdf5_unlock();
    ok = ok && rc_writing_check(replica, error) && rc_file_check(replica->source, -1, error);
    free(replica->driver);
    return ok;
}

bool rc_output_file_add_group(const rc_output_file *replica, const char *group, rc_error *error) {
    hid_t file;
    if (!rc_hdf5_enter(replica->source, &file, error))
        return false;
    hid_t old = H5Gopen2(file, group, H5P_DEFAULT), own = H5I_INVALID_HID;
    bool ok = old >= 0 || rc_fail(error, RC_ERROR_DATA, "%s: %s: cannot be opened: %s",
                                  replica->source->path, group, rc_hdf5_why().text);
    if (ok) {
        hid_t creation = creation_like(old, H5P_GROUP_CREATE);
        own = H5Gcreate2(replica->handle, group, H5P_DEFAULT, creation, H5P_DEFAULT);
        ok = own >= 0 ? rc_attributes_copy(replica, group, old, own, error)
                      : rc_writing_fail(replica, group, error);
        rc_hdf5_close(creation);
    }
    rc_hdf5_close(own);
    rc_hdf5_close(old);
    rc_hdf5_unlock();
    return ok;
}

bool rc_output_file_remove(const rc_output_file *replica, const char *path, rc_error *error) {
    rc_hdf5_lock();
    bool ok = H5Lexists(replica->handle, path, H5P_DEFAULT) == 0 ||
              H5Ldelete(replica->handle, path, H5P_DEFAULT) >= 0 ||
              rc_writing_fail(replica, path, error);
    rc_hdf5_unlock();
    return ok;
}

bool rc_output_file_overwrite(const rc_output_file *replica, const rc_array *array,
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
    hid_t dataset = H5Dopen2(replica->handle, array->object, H5P_DEFAULT);
    bool ok = (dataset >= 0 &&
               H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0) ||
              rc_writing_fail(replica, array->object, error);
    rc_hdf5_close(dataset);
    rc_hdf5_unlock();
    return ok;
}

static bool check_copyable(const rc_output_file *replica, const char *path, hid_t dataset,
                           bool *is_virtual, rc_error *error) {
    hid_t type = H5Dget_type(dataset), creation = H5Dget_create_plist(dataset);
    *is_virtual = H5Pget_layout(creation) == H5D_VIRTUAL;
    bool ok = rc_refuse_references(replica, path, type, error) &&
              (!rc_storage_fault(creation) ||
               rc_fail(error, RC_ERROR_DATA, "%s: %s: %s", replica->source->path, path,
                       rc_storage_fault(creation)));
    rc_hdf5_close(creation);
    rc_hdf5_close(type);
    return ok;
}

/* The new file gets the values, since it may lie where the sources cannot be found. */
static bool copy_values(const rc_output_file *replica, const rc_array *array, rc_arena *arena,
                        rc_error *error) {
    enum { BLOCK_BYTES = 16 << 20 };
    rc_sink sink;
    bool ok = rc_sink_open(&sink, replica, array, 0, array->rows, BLOCK_BYTES, arena, error);
    size_t slab = (size_t)sink.slab_rows * sink.row_bytes;
    int32_t most = slab ? (int32_t)(BLOCK_BYTES / slab + 1) * sink.slab_rows : 0;
    rc_rows all = {NULL, 0, slab ? array->rows : 0};
    for (int64_t done = 0; ok && done < all.count; done += most) {
        rc_rows part = rc_rows_part(all, (int32_t)done, most);
        void *rows = calloc((size_t)part.count, sink.row_bytes);
        ok = (rows || rc_fail_memory(error)) &&
             rc_sink_read_source(&sink, array, part, rows, error) &&
             rc_sink_write(&sink, (int32_t)done, part.count, rows, error);
        if (rows)
            rc_sink_release(&sink, rows, part.count);
        free(rows);
    }
    return rc_sink_close(&sink, ok, error);
}

static bool copy_object(const rc_tree *tree, const rc_output_file *replica, const char *path,
                        rc_error *error) {
    hid_t file;
    if (!rc_hdf5_enter(replica->source, &file, error))
        return false;
    hid_t old = H5Oopen(file, path, H5P_DEFAULT), options = H5Pcreate(H5P_OBJECT_COPY);
    hid_t own = H5I_INVALID_HID;
    bool is_virtual = false;
    bool ok =
        H5Iget_type(old) != H5I_DATASET || check_copyable(replica, path, old, &is_virtual, error);
    if (ok && !is_virtual)
        ok = ((H5Pset_copy_object(options, H5O_COPY_WITHOUT_ATTR_FLAG) >= 0 &&
               H5Ocopy(old, ".", replica->handle, path, options, H5P_DEFAULT) >= 0 &&
               (own = H5Oopen(replica->handle, path, H5P_DEFAULT)) >= 0) ||
              rc_writing_fail(replica, path, error)) &&
             rc_attributes_copy(replica, path, old, own, error);
    rc_hdf5_close(own);
    rc_hdf5_close(options);
    rc_hdf5_close(old);
    rc_hdf5_unlock();
    rc_array array;
    if (ok && is_virtual)
        ok = rc_array_open(tree, path, NULL, false, &array, error) &&
             copy_values(replica, &array, tree->arena, error);
    return ok && rc_writing_check(replica, error);
}

/* Does nothing to a hard link, nor to an external one unless `external`. */
static bool copy_link(const rc_tree *tree, const rc_output_file *replica, const char *path,
                      bool external, bool *copied, rc_error *error) {
    hid_t file;
    if (!rc_hdf5_enter(tree->file, &file, error))
        return false;
    H5L_info_t link;
    bool ok = H5Lget_info(file, path, &link, H5P_DEFAULT) >= 0;
    *copied = ok && (link.type == H5L_TYPE_SOFT || (link.type == H5L_TYPE_EXTERNAL && external));
    if (*copied) {
        char *value = rc_arena_array(tree->arena, link.u.val_size + 1, 1);
        const char *other, *object;
        ok = value && H5Lget_val(file, path, value, link.u.val_size, H5P_DEFAULT) >= 0 &&
             (link.type == H5L_TYPE_SOFT
                  ? H5Lcreate_soft(value, replica->handle, path, H5P_DEFAULT, H5P_DEFAULT) >= 0
                  : H5Lunpack_elink_val(value, link.u.val_size, NULL, &other, &object) >= 0 &&
                        H5Lcreate_external(other, object, replica->handle, path, H5P_DEFAULT,
                                           H5P_DEFAULT) >= 0);
    }
    ok = ok || rc_writing_fail(replica, path, error);
    rc_hdf5_unlock();
    return ok;
}

typedef struct walk {
    const rc_output_file *replica;
    rc_tree tree;
    rc_output_file_visitor *visit;
    void *context;
} walk;

/* NOLINTBEGIN(misc-no-recursion): to RC_MAX_GROUP_DEPTH */
static bool copy_members(const walk *w, const char *group, const rc_ancestry *inside, int depth,
                         rc_error *error);

static bool copy_member(const walk *w, const char *path, const rc_ancestry *inside, int depth,
                        rc_error *error) {
    rc_node_kind kind;
    rc_ancestry own;
    rc_treatment treatment = RC_TREAT_AS_IS;
    bool is_new = true, is_link = false;
    if (!rc_tree_kind(&w->tree, path, &kind, error) ||
        (kind == RC_NODE_GROUP &&
         !rc_ancestry_extend(&w->tree, inside, path, &own, &is_new, error)) ||
        (is_new && !w->visit(w->context, path, kind, &treatment, error)))
        return false;
    bool only_a_link = kind == RC_NODE_MISSING || !is_new;
    if (treatment != RC_TREAT_DONE && (treatment == RC_TREAT_AS_IS || only_a_link) &&
        !copy_link(&w->tree, w->replica, path, only_a_link, &is_link, error))
        return false;
    if (treatment == RC_TREAT_DONE || is_link)
        return true;
    if (only_a_link || depth > RC_MAX_GROUP_DEPTH)
        return rc_fail(error, RC_ERROR_DATA, "%s: %s: %s", w->tree.file->path, path,
                       kind == RC_NODE_MISSING ? "cannot be opened; the file is damaged"
                                               : "a group holds itself, or groups nest too deep");
    if (kind == RC_NODE_GROUP)
        return rc_output_file_add_group(w->replica, path, error) &&
               copy_members(w, path, &own, depth + 1, error);
    return copy_object(&w->tree, w->replica, path, error);
}

static bool copy_members(const walk *w, const char *group, const rc_ancestry *inside, int depth,
                         rc_error *error) {
    rc_names names;
    bool ok = rc_tree_list_as_made(&w->tree, group, &names, error);
    for (size_t i = 0; ok && i < names.count; i++) {
        const char *path = rc_tree_join(&w->tree, group, names.names[i]);
        ok = path ? copy_member(w, path, inside, depth, error) : rc_fail_memory(error);
    }
    return ok;
}
/* NOLINTEND(misc-no-recursion) */

bool rc_output_file_copy(const rc_output_file *replica, const char *group,
                         rc_output_file_visitor *visit, void *context, rc_error *error) {
    rc_arena scratch = {0};
    walk w = {replica, {replica->store, replica->source, &scratch}, visit, context};
    rc_ancestry own;
    bool is_new;
    bool ok = rc_ancestry_extend(&w.tree, NULL, group, &own, &is_new, error) &&
              copy_members(&w, group, &own, 0, error);
    rc_arena_free(&scratch);
    return ok;
}
