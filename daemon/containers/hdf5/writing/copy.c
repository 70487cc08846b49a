#include "daemon/containers/hdf5/writing/copy.h"

#include "daemon/base/limits.h"
#include "daemon/containers/hdf5/handles.h"
#include "daemon/containers/hdf5/properties.h"
#include "daemon/containers/hdf5/writing/sink.h"

#include <stdlib.h>

static bool check_copyable(const rc_output_file *target, const char *path, hid_t dataset,
                           bool *is_virtual, rc_error *error) {
    hid_t type = H5Dget_type(dataset), creation = H5Dget_create_plist(dataset);
    *is_virtual = H5Pget_layout(creation) == H5D_VIRTUAL;
    bool ok = rc_refuse_references(target, path, type, error) &&
              (!rc_storage_fault(creation) ||
               rc_fail(error, RC_ERROR_DATA, "%s: %s: %s", target->source->path, path,
                       rc_storage_fault(creation)));
    rc_hdf5_close(creation, type);
    return ok;
}

/* The new file gets the values, since it may lie where the sources cannot be found. */
static bool copy_values(const rc_output_file *target, const rc_array *array, rc_arena *arena,
                        rc_error *error) {
    enum { BLOCK_BYTES = 16 << 20 };
    rc_sink sink;
    bool ok = rc_sink_open(&sink, target, array, 0, array->rows, BLOCK_BYTES, arena, error);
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

static bool copy_object(const rc_tree *tree, const rc_output_file *target, const char *path,
                        rc_error *error) {
    hid_t file;
    if (!rc_hdf5_enter(target->source, &file, error))
        return false;
    hid_t old = H5Oopen(file, path, H5P_DEFAULT), options = H5Pcreate(H5P_OBJECT_COPY);
    hid_t own = H5I_INVALID_HID;
    bool is_virtual = false;
    bool ok =
        H5Iget_type(old) != H5I_DATASET || check_copyable(target, path, old, &is_virtual, error);
    if (ok && !is_virtual)
        ok = ((H5Pset_copy_object(options, H5O_COPY_WITHOUT_ATTR_FLAG) >= 0 &&
               H5Ocopy(old, ".", target->handle, path, options, H5P_DEFAULT) >= 0 &&
               (own = H5Oopen(target->handle, path, H5P_DEFAULT)) >= 0) ||
              rc_writing_fail(target, path, error)) &&
             rc_attributes_copy(target, path, old, own, error);
    rc_hdf5_close(own, options, old);
    rc_hdf5_unlock();
    rc_array array;
    if (ok && is_virtual)
        ok = rc_array_open(tree, path, NULL, false, &array, error) &&
             copy_values(target, &array, tree->arena, error);
    return ok && rc_writing_check(target, error);
}

/* Does nothing to a hard link, nor to an external one unless `external`. */
static bool copy_link(const rc_tree *tree, const rc_output_file *target, const char *path,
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
                  ? H5Lcreate_soft(value, target->handle, path, H5P_DEFAULT, H5P_DEFAULT) >= 0
                  : H5Lunpack_elink_val(value, link.u.val_size, NULL, &other, &object) >= 0 &&
                        H5Lcreate_external(other, object, target->handle, path, H5P_DEFAULT,
                                           H5P_DEFAULT) >= 0);
    }
    ok = ok || rc_writing_fail(target, path, error);
    rc_hdf5_unlock();
    return ok;
}

typedef struct tree_copy {
    const rc_output_file *target;
    rc_tree tree;
    rc_output_file_visitor *visit;
    void *context;
} tree_copy;

/* NOLINTBEGIN(misc-no-recursion): to RC_MAX_GROUP_DEPTH */
static bool copy_members(const tree_copy *w, const char *group, const rc_ancestry *inside,
                         int depth, rc_error *error);

static bool copy_member(const tree_copy *w, const char *path, const rc_ancestry *inside, int depth,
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
        !copy_link(&w->tree, w->target, path, only_a_link, &is_link, error))
        return false;
    if (treatment == RC_TREAT_DONE || is_link)
        return true;
    if (only_a_link || depth > RC_MAX_GROUP_DEPTH)
        return rc_fail(error, RC_ERROR_DATA, "%s: %s: %s", w->tree.file->path, path,
                       kind == RC_NODE_MISSING ? "cannot be opened; the file is damaged"
                                               : "a group holds itself, or groups nest too deep");
    if (kind == RC_NODE_GROUP)
        return rc_output_file_add_group(w->target, path, error) &&
               copy_members(w, path, &own, depth + 1, error);
    return copy_object(&w->tree, w->target, path, error);
}

static bool copy_members(const tree_copy *w, const char *group, const rc_ancestry *inside,
                         int depth, rc_error *error) {
    rc_names names;
    bool ok = rc_tree_list_as_made(&w->tree, group, &names, error);
    for (size_t i = 0; ok && i < names.count; i++) {
        const char *path = rc_tree_join(&w->tree, group, names.names[i]);
        ok = path ? copy_member(w, path, inside, depth, error) : rc_fail_memory(error);
    }
    return ok;
}
/* NOLINTEND(misc-no-recursion) */

bool rc_output_file_copy(const rc_output_file *target, const char *group,
                         rc_output_file_visitor *visit, void *context, rc_error *error) {
    rc_arena scratch = {0};
    tree_copy w = {target, {target->store, target->source, &scratch}, visit, context};
    rc_ancestry own;
    bool is_new;
    bool ok = rc_ancestry_extend(&w.tree, NULL, group, &own, &is_new, error) &&
              copy_members(&w, group, &own, 0, error);
    rc_arena_free(&scratch);
    return ok;
}
