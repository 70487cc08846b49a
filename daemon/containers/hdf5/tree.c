#include "daemon/containers/hdf5/tree.h"

#include "daemon/base/text.h"
#include "daemon/containers/hdf5/handles.h"
#include "daemon/containers/hdf5/read_driver.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *rc_tree_join(const rc_tree *tree, const char *group, const char *name) {
    return rc_arena_format(tree->arena, "%s%s%s", group, *group && *name ? "/" : "", name);
}

/* Its handle is negative if there is no such object, and then every call on it fails. */
static bool enter(const rc_tree *tree, const char *path, hid_t *handle, rc_error *error) {
    rc_object object;
    rc_error why;
    if (!rc_hdf5_enter_object(tree->file, path, &object, &why, error))
        return false;
    *handle = object.handle;
    return true;
}

static bool enter_parent(const rc_tree *tree, const char *path, hid_t *group, rc_error *error) {
    char *parent = strndup(path, (size_t)(rc_last_part(path) - path));
    bool ok = parent ? enter(tree, parent, group, error) : rc_fail_memory(error);
    free(parent);
    return ok;
}

bool rc_tree_has_link(const rc_tree *tree, const char *path, bool *has, rc_error *error) {
    hid_t group;
    if (!enter_parent(tree, path, &group, error))
        return false;
    *has = group >= 0 && H5Lexists(group, rc_last_part(path), H5P_DEFAULT) > 0;
    rc_hdf5_unlock();
    *has = *has || rc_tree_is_blocked(tree, path, NULL);
    return true;
}

bool rc_tree_kind(const rc_tree *tree, const char *path, rc_node_kind *kind, rc_error *error) {
    const char *name = rc_last_part(path);
    hid_t group;
    if (!enter_parent(tree, path, &group, error))
        return false;
    /* Unlike its successors, this call is the same in every release. */
    H5G_stat_t status;
    *kind = group < 0 || H5Gget_objinfo(group, *name ? name : ".", true, &status) < 0
                ? RC_NODE_MISSING
            : status.type == H5G_GROUP   ? RC_NODE_GROUP
            : status.type == H5G_DATASET ? RC_NODE_DATASET
                                         : RC_NODE_OTHER;
    rc_hdf5_unlock();
    return true;
}

bool rc_tree_open(const rc_tree *tree, const char *path, rc_node_kind *kind, rc_error *error) {
    hid_t object;
    if (!enter(tree, path, &object, error))
        return false;
    H5I_type_t type = object < 0 ? H5I_BADID : H5Iget_type(object);
    rc_hdf5_unlock();
    if (type == H5I_BADID)
        return rc_tree_kind(tree, path, kind, error);
    *kind = type == H5I_DATASET ? RC_NODE_DATASET
            : type == H5I_GROUP ? RC_NODE_GROUP
                                : RC_NODE_OTHER;
    return true;
}

bool rc_tree_is_blocked(const rc_tree *tree, const char *path, rc_error *why) {
    rc_object object;
    rc_error refusal;
    if (!rc_hdf5_enter_object(tree->file, path, &object, &refusal, why))
        return true;
    rc_hdf5_unlock();
    if (object.is_refused)
        rc_error_set(why, refusal.status, "%s", refusal.message);
    return object.is_refused;
}

bool rc_tree_is_behind_soft_link(const rc_tree *tree, const char *path) {
    hid_t file;
    if (!rc_hdf5_enter(tree->file, &file, NULL))
        return false;
    bool is_behind = false;
    char head[PATH_MAX];
    for (size_t end = 0; path[end] && !is_behind;) {
        end += 1 + strcspn(path + end + 1, "/");
        snprintf(head, sizeof head, "%.*s", (int)end, path);
        H5L_info_t link;
        is_behind = H5Lget_info(file, head, &link, H5P_DEFAULT) >= 0 && link.type == H5L_TYPE_SOFT;
    }
    rc_hdf5_unlock();
    return is_behind;
}

bool rc_ancestry_extend(const rc_tree *tree, const rc_ancestry *parent, const char *group,
                        rc_ancestry *own, bool *is_new, rc_error *error) {
    hid_t file;
    if (!rc_hdf5_enter(tree->file, &file, error))
        return false;
    hid_t object = H5Oopen(file, rc_hdf5_path(group), H5P_DEFAULT);
    H5G_stat_t status = {0};
    rc_file_version holder = {0}; /* HDF5 numbers a linked file anew whenever it opens it */
    bool ok = (object >= 0 && H5Gget_objinfo(object, ".", true, &status) >= 0 &&
               rc_read_driver_version(object, &holder)) ||
              rc_fail(error, RC_ERROR_DATA, "%s: %s: cannot be opened: %s", tree->file->path, group,
                      rc_hdf5_why().text);
    rc_hdf5_close(object);
    rc_hdf5_unlock();
    *own = (rc_ancestry){{status.objno[0], status.objno[1]}, holder.inode, parent};
    *is_new = true;
    for (; parent; parent = parent->parent)
        *is_new &= parent->file != own->file ||
                   memcmp(parent->object, own->object, sizeof own->object) != 0;
    return ok;
}

bool rc_tree_has_attributes(const rc_tree *tree, const char *path, bool *has, rc_error *error) {
    hid_t object;
    if (!enter(tree, path, &object, error))
        return false;
    *has = object >= 0 && H5Aget_num_attrs(object) > 0;
    rc_hdf5_unlock();
    return true;
}

bool rc_tree_has_attribute(const rc_tree *tree, const char *path, const char *name, bool *has,
                           rc_error *error) {
    hid_t object;
    if (!enter(tree, path, &object, error))
        return false;
    *has = object >= 0 && *name && H5Aexists(object, name) != 0; /* reading it tells of a fault */
    rc_hdf5_unlock();
    return true;
}

typedef struct name_collector {
    rc_names *list;
    rc_arena *arena;
    bool out_of_memory;
} name_collector;

static herr_t add_link(hid_t group, const char *name, const H5L_info_t *info, void *context) {
    (void)group, (void)info;
    name_collector *to = context;
    to->out_of_memory =
        !rc_names_add(to->list, rc_arena_format(to->arena, "%s", name), to->arena, NULL);
    return to->out_of_memory ? -1 : 0;
}

static herr_t add_attribute(hid_t object, const char *name, const H5A_info_t *info, void *context) {
    (void)info;
    return add_link(object, name, NULL, context);
}

bool rc_tree_list_attributes(const rc_tree *tree, const char *path, rc_names *list,
                             rc_error *error) {
    *list = (rc_names){0};
    hid_t object;
    if (!enter(tree, path, &object, error))
        return false;
    name_collector to = {list, tree->arena, false};
    bool ok = object < 0 ||
              H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, add_attribute, &to) >= 0 ||
              (to.out_of_memory
                   ? rc_fail_memory(error)
                   : rc_fail(error, RC_ERROR_DATA, "%s: cannot list the attributes of %s: %s",
                             tree->file->path, rc_hdf5_path(path), rc_hdf5_why().text));
    rc_hdf5_unlock();
    rc_names_sort(*list);
    return ok;
}

typedef enum reach { OWN, OWN_AS_MADE, DEEP } reach;

static bool list_links(const rc_tree *tree, const char *group, reach how, rc_names *list,
                       rc_error *error) {
    *list = (rc_names){0};
    rc_object object;
    rc_error why;
    if (!rc_hdf5_enter_object(tree->file, group, &object, &why, error))
        return false;
    name_collector to = {list, tree->arena, false};
    hid_t id = object.handle;
    herr_t result = -1;
    if (how == OWN_AS_MADE)
        result = H5Literate(id, H5_INDEX_CRT_ORDER, H5_ITER_INC, NULL, add_link, &to);
    if (how == DEEP)
        result = H5Lvisit(id, H5_INDEX_NAME, H5_ITER_NATIVE, add_link, &to);
    else if (result < 0 && list->count == 0)
        result = H5Literate(id, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, add_link, &to);
    bool ok = result >= 0 ||
              (to.out_of_memory
                   ? rc_fail_memory(error)
                   : rc_fail(error, RC_ERROR_DATA, "%s: cannot list %s: %s", tree->file->path,
                             rc_hdf5_path(group), id < 0 ? why.message : rc_hdf5_why().text));
    rc_hdf5_unlock();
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
                 !rc_tree_list(tree, parents.names[i], false, &children, error)) ||
                (kind == RC_NODE_MISSING && parents.names[i] != group &&
                 !rc_names_add(paths, parents.names[i], tree->arena, error)))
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
