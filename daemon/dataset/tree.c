#include "daemon/dataset/tree.h"

#include "daemon/base/text.h"
#include "daemon/dataset/library.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_TEXT_BYTES = 256 << 20 };

const char *rc_tree_join(const rc_tree *tree, const char *group, const char *name) {
    return rc_arena_format(tree->arena, "%s%s%s", group, *group && *name ? "/" : "", name);
}

bool rc_tree_kind(const rc_tree *tree, const char *path, rc_node_kind *kind, rc_error *error) {
    hid_t file;
    if (!rc_store_enter(tree->store, tree->file, &file, error))
        return false;
    /* Unlike its successors, this call is the same in every release. */
    H5G_stat_t status;
    *kind = H5Gget_objinfo(file, rc_hdf5_path(path), true, &status) < 0 ? RC_NODE_MISSING
            : status.type == H5G_GROUP                                  ? RC_NODE_GROUP
            : status.type == H5G_DATASET                                ? RC_NODE_DATASET
                                                                        : RC_NODE_OTHER;
    rc_store_leave(tree->store);
    return true;
}

bool rc_tree_is_behind_soft_link(const rc_tree *tree, const char *path) {
    hid_t file;
    if (!rc_store_enter(tree->store, tree->file, &file, NULL))
        return false;
    bool is_behind = false;
    char head[PATH_MAX];
    for (size_t end = 0; path[end] && !is_behind;) {
        end += 1 + strcspn(path + end + 1, "/");
        snprintf(head, sizeof head, "%.*s", (int)end, path);
        H5L_info_t link;
        is_behind = H5Lget_info(file, head, &link, H5P_DEFAULT) >= 0 && link.type == H5L_TYPE_SOFT;
    }
    rc_store_leave(tree->store);
    return is_behind;
}

bool rc_ancestry_extend(const rc_tree *tree, const rc_ancestry *parent, const char *group,
                        rc_ancestry *own, bool *is_new, rc_error *error) {
    hid_t file;
    if (!rc_store_enter(tree->store, tree->file, &file, error))
        return false;
    hid_t object = H5Oopen(file, rc_hdf5_path(group), H5P_DEFAULT);
    H5G_stat_t status = {0};
    char holder[PATH_MAX] = "";
    bool ok = (object >= 0 && H5Gget_objinfo(object, ".", true, &status) >= 0 &&
               H5Fget_name(object, holder, sizeof holder) >= 0) ||
              rc_fail(error, RC_ERROR_DATA, "%s: %s: cannot be opened: %s", tree->file->path, group,
                      rc_hdf5_why().text);
    rc_hdf5_close(object);
    rc_store_leave(tree->store);
    /* HDF5 numbers a linked file anew whenever it opens it. */
    struct stat on_disk = {0};
    stat(holder, &on_disk);
    *own = (rc_ancestry){{status.objno[0], status.objno[1]}, on_disk.st_ino, parent};
    *is_new = true;
    for (; parent; parent = parent->parent)
        *is_new &= parent->file != own->file ||
                   memcmp(parent->object, own->object, sizeof own->object) != 0;
    return ok;
}

bool rc_tree_has_attributes(const rc_tree *tree, const char *path, bool *has, rc_error *error) {
    hid_t file;
    if (!rc_store_enter(tree->store, tree->file, &file, error))
        return false;
    hid_t object = H5Oopen(file, rc_hdf5_path(path), H5P_DEFAULT);
    *has = H5Aget_num_attrs(object) > 0;
    rc_hdf5_close(object);
    rc_store_leave(tree->store);
    return true;
}

bool rc_tree_has_attribute(const rc_tree *tree, const char *path, const char *name, bool *has,
                           rc_error *error) {
    hid_t file;
    if (!rc_store_enter(tree->store, tree->file, &file, error))
        return false;
    *has = H5Aexists_by_name(file, rc_hdf5_path(path), name, H5P_DEFAULT) > 0;
    rc_store_leave(tree->store);
    return true;
}

typedef struct listing {
    rc_names *list;
    rc_arena *arena;
    bool out_of_memory;
} listing;

static herr_t add_link(hid_t group, const char *name, const H5L_info_t *info, void *context) {
    (void)group, (void)info;
    listing *to = context;
    to->out_of_memory =
        !rc_names_add(to->list, rc_arena_format(to->arena, "%s", name), to->arena, NULL);
    return to->out_of_memory ? -1 : 0;
}

typedef enum reach { OWN, OWN_AS_MADE, DEEP } reach;

static bool list_links(const rc_tree *tree, const char *group, reach how, rc_names *list,
                       rc_error *error) {
    *list = (rc_names){0};
    hid_t file;
    if (!rc_store_enter(tree->store, tree->file, &file, error))
        return false;
    listing to = {list, tree->arena, false};
    const char *path = rc_hdf5_path(group);
    herr_t result = -1;
    if (how == OWN_AS_MADE)
        result = H5Literate_by_name(file, path, H5_INDEX_CRT_ORDER, H5_ITER_INC, NULL, add_link,
                                    &to, H5P_DEFAULT);
    if (how == DEEP)
        result =
            H5Lvisit_by_name(file, path, H5_INDEX_NAME, H5_ITER_NATIVE, add_link, &to, H5P_DEFAULT);
    else if (result < 0 && list->count == 0)
        result = H5Literate_by_name(file, path, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, add_link, &to,
                                    H5P_DEFAULT);
    bool ok = result >= 0 || (to.out_of_memory ? rc_fail_memory(error)
                                               : rc_fail(error, RC_ERROR_DATA,
                                                         "%s: cannot list %s: %s", tree->file->path,
                                                         rc_hdf5_path(group), rc_hdf5_why().text));
    rc_store_leave(tree->store);
    return ok;
}

bool rc_tree_list(const rc_tree *tree, const char *group, bool deep, rc_names *list,
                  rc_error *error) {
    bool ok = list_links(tree, group, deep ? DEEP : OWN, list, error);
    rc_names_sort(*list);
    return ok;
}

bool rc_tree_list_as_made(const rc_tree *tree, const char *group, rc_names *list, rc_error *error) {
    return list_links(tree, group, OWN_AS_MADE, list, error);
}

bool rc_tree_match(const rc_tree *tree, const char *group, const char *pattern,
                   bool (*matches)(const char *pattern, const char *name), rc_names *paths,
                   rc_error *error) {
    char *parts = rc_arena_format(tree->arena, "%s", pattern), *rest;
    *paths = (rc_names){0};
    if (!parts || !rc_names_add(paths, group, tree->arena, error))
        return rc_fail_memory(error);
    for (char *part = strtok_r(parts, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
        rc_names parents = *paths;
        *paths = (rc_names){0};
        for (size_t i = 0; i < parents.count; i++) {
            rc_node_kind kind;
            rc_names children = {0};
            if (!rc_tree_kind(tree, parents.names[i], &kind, error) ||
                (kind == RC_NODE_GROUP &&
                 !rc_tree_list(tree, parents.names[i], false, &children, error)))
                return false;
            for (size_t j = 0; j < children.count; j++)
                if (matches(part, children.names[j]) &&
                    !rc_names_add(paths, rc_tree_join(tree, parents.names[i], children.names[j]),
                                  tree->arena, error))
                    return false;
        }
    }
    return true;
}

static herr_t read_whole(hid_t object, hid_t type, void *out) {
    return H5Iget_type(object) == H5I_ATTR
               ? H5Aread(object, type, out)
               : H5Dread(object, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, out);
}

/* `object` is an attribute or a dataset, with `count` strings of `type`. */
static bool read_strings(const rc_tree *tree, hid_t object, hid_t type, size_t count,
                         rc_names *list, rc_error *error) {
    bool variable = H5Tis_variable_str(type) > 0;
    size_t size = variable ? sizeof(char *) : H5Tget_size(type);
    if (count > MAX_TEXT_BYTES / (size + 1))
        return rc_fail(error, RC_ERROR_DATA, "holds over %s of text",
                       rc_size_text(MAX_TEXT_BYTES).text);
    void *raw = calloc(count + 1, size);
    if (!raw)
        return rc_fail_memory(error);
    bool ok = read_whole(object, type, raw) >= 0 ||
              rc_fail(error, RC_ERROR_DATA, "cannot be read: %s", rc_hdf5_why().text);
    for (size_t i = 0; i < count; i++) {
        char *text = variable ? ((char **)raw)[i] : (char *)raw + i * size;
        int longest = variable ? MAX_TEXT_BYTES : (int)size;
        ok = ok &&
             rc_names_add(list, rc_arena_format(tree->arena, "%.*s", longest, text ? text : ""),
                          tree->arena, error);
        if (variable && text)
            H5free_memory(text);
    }
    free(raw);
    return ok;
}

static bool read_attribute(const rc_tree *tree, hid_t attribute, const char **text,
                           rc_error *error) {
    hid_t type = H5Aget_type(attribute), space = H5Aget_space(attribute);
    H5T_class_t class =
        H5Sget_simple_extent_npoints(space) == 1 ? H5Tget_class(type) : H5T_NO_CLASS;
    bool ok = true;
    double number;
    if (class == H5T_STRING) {
        rc_names list = {0};
        ok = read_strings(tree, attribute, type, 1, &list, error);
        *text = list.count ? list.names[0] : NULL;
    } else if ((class == H5T_INTEGER || class == H5T_FLOAT) &&
               H5Aread(attribute, H5T_NATIVE_DOUBLE, &number) >= 0) {
        /* A float32 of 29.97 means 29.97. */
        bool is_narrow = class == H5T_FLOAT && H5Tget_size(type) == sizeof(float);
        *text = rc_arena_format(
            tree->arena, "%s",
            (is_narrow ? rc_float_text((float)number) : rc_number_text(number)).text);
        ok = *text || rc_fail_memory(error);
    }
    rc_hdf5_close(space);
    rc_hdf5_close(type);
    return ok;
}

bool rc_tree_attribute(const rc_tree *tree, const char *path, const char *name, const char **text,
                       rc_error *error) {
    *text = NULL;
    hid_t file;
    if (!rc_store_enter(tree->store, tree->file, &file, error))
        return false;
    bool ok = true;
    if (H5Aexists_by_name(file, rc_hdf5_path(path), name, H5P_DEFAULT) > 0) {
        hid_t attribute = H5Aopen_by_name(file, rc_hdf5_path(path), name, H5P_DEFAULT, H5P_DEFAULT);
        ok = attribute >= 0
                 ? read_attribute(tree, attribute, text, error)
                 : rc_fail(error, RC_ERROR_DATA, "cannot be opened: %s", rc_hdf5_why().text);
        rc_hdf5_close(attribute);
    }
    rc_store_leave(tree->store);
    if (!ok)
        rc_error_prefix(error, "%s: %s@%s", tree->file->path, path, name);
    return ok;
}

bool rc_tree_strings(const rc_tree *tree, const char *path, rc_names *list, rc_error *error) {
    *list = (rc_names){0};
    hid_t file;
    if (!rc_store_enter(tree->store, tree->file, &file, error))
        return false;
    hid_t dataset = H5Dopen2(file, path, H5P_DEFAULT);
    hid_t type = H5Dget_type(dataset), space = H5Dget_space(dataset);
    hssize_t count = H5Sget_simple_extent_npoints(space);
    /* NumPy makes an empty list float64, so that may have any type. */
    bool ok = count == 0 || (count > 0 && H5Tget_class(type) == H5T_STRING
                                 ? read_strings(tree, dataset, type, (size_t)count, list, error)
                                 : rc_fail(error, RC_ERROR_DATA, "is not a list of names"));
    rc_hdf5_close(space);
    rc_hdf5_close(type);
    rc_hdf5_close(dataset);
    rc_store_leave(tree->store);
    if (!ok)
        rc_error_prefix(error, "%s: %s", tree->file->path, path);
    return ok;
}
