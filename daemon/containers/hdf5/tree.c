#include "daemon/containers/hdf5/tree.h"

#include "daemon/base/text.h"
#include "daemon/containers/hdf5/array.h"
#include "daemon/containers/hdf5/handles.h"
#include "daemon/containers/hdf5/properties.h"
#include "daemon/containers/hdf5/read_driver.h"
#include "daemon/containers/hdf5/types.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

static bool is_blocked(const rc_tree *tree, const char *path, rc_error *why) {
    rc_object object;
    rc_error refusal;
    if (!rc_hdf5_enter_object(tree->file, path, &object, &refusal, why))
        return true;
    rc_hdf5_unlock();
    if (object.is_refused)
        rc_error_set(why, refusal.status, "%s", refusal.message);
    return object.is_refused;
}

static bool has_link(const rc_tree *tree, const char *path, bool *has, rc_error *error) {
    hid_t group;
    if (!enter_parent(tree, path, &group, error))
        return false;
    *has = group >= 0 && H5Lexists(group, rc_last_part(path), H5P_DEFAULT) > 0;
    rc_hdf5_unlock();
    *has = *has || is_blocked(tree, path, NULL);
    return true;
}

static bool find_kind(const rc_tree *tree, const char *path, rc_node_kind *kind, rc_error *error) {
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

static bool open_node(const rc_tree *tree, const char *path, rc_node_kind *kind, rc_error *error) {
    hid_t object;
    if (!enter(tree, path, &object, error))
        return false;
    H5I_type_t type = object < 0 ? H5I_BADID : H5Iget_type(object);
    rc_hdf5_unlock();
    if (type == H5I_BADID)
        return find_kind(tree, path, kind, error);
    *kind = type == H5I_DATASET ? RC_NODE_DATASET
            : type == H5I_GROUP ? RC_NODE_GROUP
                                : RC_NODE_OTHER;
    return true;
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

static bool identify(const rc_tree *tree, const char *group, rc_identity *identity,
                     rc_error *error) {
    hid_t file;
    if (!rc_hdf5_enter(tree->file, &file, error))
        return false;
    hid_t object = H5Oopen(file, rc_hdf5_path(group), H5P_DEFAULT);
    H5G_stat_t status = {0};
    rc_file_version backing = {0}; /* HDF5 numbers a linked file anew whenever it opens it */
    bool ok = (object >= 0 && H5Gget_objinfo(object, ".", true, &status) >= 0 &&
               rc_read_driver_version(object, &backing)) ||
              rc_fail(error, RC_ERROR_DATA, "%s: %s: cannot be opened: %s", tree->file->path, group,
                      rc_hdf5_why().text);
    rc_hdf5_close(object);
    rc_hdf5_unlock();
    uint64_t numbers[] = {status.objno[0], status.objno[1], backing.inode};
    *identity = (rc_identity){0};
    rc_identity_add(identity, numbers, sizeof numbers);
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

static bool has_attribute(const rc_tree *tree, const char *path, const char *name, bool *has,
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

static bool list_attributes(const rc_tree *tree, const char *path, rc_names *list,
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

static bool list_group(const rc_tree *tree, const char *group, bool deep, rc_names *list,
                       rc_error *error) {
    bool ok = list_links(tree, group, deep ? DEEP : OWN, list, error);
    rc_names_sort(*list);
    return ok;
}

bool rc_tree_list_as_made(const rc_tree *tree, const char *group, rc_names *list, rc_error *error) {
    return list_links(tree, group, OWN_AS_MADE, list, error);
}

enum { MAX_TEXT_BYTES = 256 << 20 };

static bool read_whole(hid_t object, const char *field, hid_t type, void *out, rc_error *error) {
    hid_t wanted = field ? H5Tcreate(H5T_COMPOUND, H5Tget_size(type)) : H5Tcopy(type);
    bool ok = ((!field || H5Tinsert(wanted, field, 0, type) >= 0) &&
               (H5Iget_type(object) == H5I_ATTR
                    ? H5Aread(object, wanted, out)
                    : H5Dread(object, wanted, H5S_ALL, H5S_ALL, H5P_DEFAULT, out)) >= 0) ||
              rc_fail(error, RC_ERROR_DATA, "cannot be read: %s", rc_hdf5_why().text);
    rc_hdf5_close(wanted);
    return ok;
}

static bool check_amount(size_t count, size_t size, rc_error *error) {
    return count <= MAX_TEXT_BYTES / (size + 1) ||
           rc_fail(error, RC_ERROR_DATA, "holds over %s of text",
                   rc_size_text(MAX_TEXT_BYTES).text);
}

/* A `size` of 0 stands for a pointer to the string. */
static bool add_string(const rc_tree *tree, const void *stored, size_t size, rc_names *list,
                       rc_error *error) {
    const char *value = stored;
    if (size == 0)
        memcpy(&value, stored, sizeof value);
    int longest = size ? (int)size : MAX_TEXT_BYTES;
    return rc_names_add(list, rc_arena_format(tree->arena, "%.*s", longest, value ? value : ""),
                        tree->arena, error);
}

/* `object` is an attribute or a dataset. It, or its `field`, has `count` strings of `type`. */
static bool read_strings(const rc_tree *tree, hid_t object, const char *field, hid_t type,
                         size_t count, rc_names *list, rc_error *error) {
    bool variable = H5Tis_variable_str(type) > 0;
    size_t size = variable ? sizeof(char *) : H5Tget_size(type);
    if (!check_amount(count, size, error))
        return false;
    void *raw = calloc(count + 1, size);
    if (!raw)
        return rc_fail_memory(error);
    bool ok = read_whole(object, field, type, raw, error);
    for (size_t i = 0; i < count; i++) {
        ok = ok && add_string(tree, (char *)raw + i * size, variable ? 0 : size, list, error);
        if (variable)
            H5free_memory(((char **)raw)[i]);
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
        ok = read_strings(tree, attribute, NULL, type, 1, &list, error);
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
    rc_hdf5_close(space, type);
    return ok;
}

static bool attribute_text(const rc_tree *tree, const char *path, const char *name,
                           const char **text, rc_error *error) {
    *text = NULL;
    hid_t object;
    if (!enter(tree, path, &object, error))
        return false;
    bool ok = true;
    if (object >= 0 && H5Aexists(object, name) > 0) {
        hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
        ok = attribute >= 0
                 ? read_attribute(tree, attribute, text, error)
                 : rc_fail(error, RC_ERROR_DATA, "cannot be opened: %s", rc_hdf5_why().text);
        rc_hdf5_close(attribute);
    }
    rc_hdf5_unlock();
    if (!ok)
        rc_error_prefix(error, "%s: %s@%s", tree->file->path, path, name);
    return ok;
}

/* Of the dataset or its `field`; invalid if there is no such field. The caller closes it. */
static hid_t type_of(hid_t dataset, const char *field) {
    hid_t type = H5Dget_type(dataset);
    if (!field)
        return type;
    int member = H5Tget_member_index(type, field);
    hid_t own = member < 0 ? H5I_INVALID_HID : H5Tget_member_type(type, (unsigned)member);
    rc_hdf5_close(type);
    return own;
}

static bool has_text_field(const rc_tree *tree, const char *table, const char *field, bool *has,
                           rc_error *error) {
    hid_t dataset;
    if (!rc_hdf5_enter_dataset(tree->file, table, &dataset, error))
        return false;
    hid_t type = type_of(dataset, field), space = H5Dget_space(dataset);
    *has = type >= 0 && H5Tget_class(type) == H5T_STRING && H5Sget_simple_extent_ndims(space) == 1;
    rc_hdf5_close(space, type);
    rc_hdf5_unlock();
    return true;
}

/* Entered under the lock, which it lets go for a while. `text` is the strings' type. */
static bool read_virtual_strings(const rc_tree *tree, const char *path, hid_t dataset,
                                 const char *field, hid_t text, rc_names *list, rc_error *error) {
    hid_t stored = H5Dget_type(dataset), type = rc_type_in_memory(stored, true);
    hid_t space = H5Dget_space(dataset);
    hsize_t extent[H5S_MAX_RANK], count = 1;
    for (int axis = H5Sget_simple_extent_dims(space, extent, NULL); axis-- > 1;)
        count *= extent[axis];
    size_t element = H5Tget_size(type), size = H5Tis_variable_str(text) > 0 ? 0 : H5Tget_size(text);
    size_t at = field ? H5Tget_member_offset(type, (unsigned)H5Tget_member_index(type, field)) : 0;
    size_t row_bytes = count * element;
    rc_hdf5_unlock();
    rc_array array;
    char *raw = NULL;
    bool ok = rc_hdf5_array_open(tree, path, NULL, false, &array, error) &&
              (!array.is_unreadable || rc_fail(error, RC_ERROR_DATA, "%s", array.fault)) &&
              check_amount(count *= (hsize_t)array.rows, element, error) &&
              ((raw = calloc(count + 1, element)) || rc_fail_memory(error)) &&
              rc_array_read_stored(tree->store, &array, (rc_rows){NULL, 0, array.rows}, row_bytes,
                                   raw, error);
    for (size_t i = 0; ok && i < count; i++)
        ok = add_string(tree, raw + i * element + at, size, list, error);
    rc_hdf5_lock();
    if (raw && H5Sset_extent_simple(space, 1, &count, NULL) >= 0)
        H5Dvlen_reclaim(type, space, H5P_DEFAULT, raw);
    free(raw);
    rc_hdf5_close(space, type, stored);
    return ok;
}

static bool dataset_strings(const rc_tree *tree, const char *path, const char *field,
                            rc_names *list, rc_error *error) {
    *list = (rc_names){0};
    hid_t dataset;
    if (!rc_hdf5_enter_dataset(tree->file, path, &dataset, error))
        return false;
    hid_t creation = H5Dget_create_plist(dataset);
    const char *fault = rc_storage_fault(creation);
    hid_t type = type_of(dataset, field), space = H5Dget_space(dataset);
    hssize_t count = H5Sget_simple_extent_npoints(space);
    bool is_text = count >= 0 && H5Tget_class(type) == H5T_STRING, ok;
    if (fault)
        ok = rc_fail(error, RC_ERROR_DATA, "%s", fault);
    else if (is_text && H5Pget_layout(creation) == H5D_VIRTUAL)
        ok = read_virtual_strings(tree, path, dataset, field, type, list, error);
    else /* NumPy makes an empty list float64, so that may have any type. */
        ok = count == 0 ||
             (is_text ? read_strings(tree, dataset, field, type, (size_t)count, list, error)
                      : rc_fail(error, RC_ERROR_DATA, "is not a list of names"));
    rc_hdf5_close(space, type, creation);
    rc_hdf5_unlock();
    if (!ok)
        rc_error_prefix(error, "%s: %s", tree->file->path, path);
    return ok;
}

const rc_tree_ops rc_hdf5_tree = {.kind = find_kind,
                                  .open = open_node,
                                  .list = list_group,
                                  .list_attributes = list_attributes,
                                  .has_attribute = has_attribute,
                                  .attribute = attribute_text,
                                  .open_array = rc_hdf5_array_open,
                                  .strings = dataset_strings,
                                  .has_text_field = has_text_field,
                                  .has_link = has_link,
                                  .is_blocked = is_blocked,
                                  .identify = identify};
