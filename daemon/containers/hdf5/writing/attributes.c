/* Copies and changes the attributes of a replica. */
#include "daemon/containers/hdf5/types.h"
#include "daemon/containers/hdf5/writing/writing.h"
#include "daemon/containers/layouts/metadata.h"

#include <stdlib.h>
#include <string.h>

typedef struct copying {
    const rc_output_file *replica;
    const char *path;
    hid_t to;
    rc_error *error;
    bool began, failed;
} copying;

static bool put(const rc_output_file *replica, const char *path, hid_t object, const char *name,
                hid_t type, hid_t space, const void *values, rc_error *error) {
    hid_t attribute = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    bool ok = (attribute >= 0 && H5Awrite(attribute, type, values) >= 0) ||
              rc_writing_fail(replica, path, error);
    rc_hdf5_close(attribute);
    return ok;
}

static herr_t copy_one(hid_t from, const char *name, const H5A_info_t *info, void *context) {
    (void)info;
    copying *c = context;
    hid_t attribute = H5Aopen(from, name, H5P_DEFAULT), stored = H5Aget_type(attribute);
    hid_t type = H5Tcopy(stored); /* which frees a named type from its file */
    hid_t space = H5Aget_space(attribute);
    hssize_t count = H5Sget_simple_extent_npoints(space);
    void *values = calloc(count > 0 ? (size_t)count : 1, H5Tget_size(type) + 1);
    bool ok = (values || rc_fail_memory(c->error)) &&
              rc_refuse_references(c->replica, c->path, type, c->error) &&
              (H5Aread(attribute, type, values) >= 0 ||
               rc_fail(c->error, RC_ERROR_DATA, "%s: %s@%s: cannot be read: %s",
                       c->replica->source->path, c->path, name, rc_hdf5_why().text));
    if (ok) {
        ok = put(c->replica, c->path, c->to, name, type, space, values, c->error);
        if (rc_type_is_variable(type))
            H5Dvlen_reclaim(type, space, H5P_DEFAULT, values);
    }
    free(values);
    rc_hdf5_close(space);
    rc_hdf5_close(type);
    rc_hdf5_close(stored);
    rc_hdf5_close(attribute);
    c->began = true;
    c->failed = !ok;
    return ok ? 0 : -1;
}

bool rc_attributes_copy(const rc_output_file *replica, const char *path, hid_t from, hid_t to,
                        rc_error *error) {
    copying c = {replica, path, to, error, false, false};
    /* The first fails at once where the order of making was not kept. */
    bool ok = H5Aiterate2(from, H5_INDEX_CRT_ORDER, H5_ITER_INC, NULL, copy_one, &c) >= 0 ||
              (!c.began && H5Aiterate2(from, H5_INDEX_NAME, H5_ITER_INC, NULL, copy_one, &c) >= 0);
    return ok || (!c.failed &&
                  rc_fail(error, RC_ERROR_DATA, "%s: %s: its attributes cannot be listed: %s",
                          replica->source->path, path, rc_hdf5_why().text));
}

/* A new value, and its type in memory. Unless it `fits` the old attribute, that is made anew. */
typedef struct change {
    const char *text;
    double number;
    hid_t type;
    bool fits;
    uint64_t bytes; /* the number in `type` */
} change;

static void plan_text(hid_t old, change *c) {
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

static void plan_number(hid_t old, change *c) {
    rc_row_type row = {.elements = 1};
    c->fits = old >= 0 && rc_type_numbers(old, &row) && row.rank == 0 && row.dtype != RC_BOOL &&
              rc_element_set(&c->bytes, row.dtype, 0, c->number) &&
              rc_element_at(&c->bytes, row.dtype, 0) ==
                  (row.dtype == RC_FLOAT32 ? (float)c->number : c->number);
    c->type = c->fits ? rc_type_in_memory(old, false) : H5Tcopy(H5T_NATIVE_DOUBLE);
    if (!c->fits)
        rc_element_set(&c->bytes, RC_FLOAT64, 0, c->number);
}

static bool set(const rc_output_file *replica, const char *path, const char *name, change c,
                rc_error *error) {
    rc_hdf5_lock();
    hid_t object = H5Oopen(replica->handle, rc_hdf5_path(path), H5P_DEFAULT);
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
        !c.fits || H5Awrite(attribute, c.type, value) >= 0 || rc_writing_fail(replica, path, error);
    rc_hdf5_close(attribute);
    if (!c.fits)
        ok = (!exists || H5Adelete(object, name) >= 0 || rc_writing_fail(replica, path, error)) &&
             put(replica, path, object, name, c.type, space, value, error);
    rc_hdf5_close(c.type);
    rc_hdf5_close(space);
    rc_hdf5_close(old);
    rc_hdf5_close(object);
    rc_hdf5_unlock();
    return ok;
}

bool rc_output_file_set_number(const rc_output_file *replica, const char *path, const char *name,
                               double value, rc_error *error) {
    return set(replica, path, name, (change){.number = value}, error);
}

bool rc_output_file_set_text(const rc_output_file *replica, const char *path, const char *name,
                             const char *text, rc_error *error) {
    return set(replica, path, name, (change){.text = text}, error);
}

bool rc_metadata_rewrite(const rc_tree *tree, const rc_output_file *replica, const char *path,
                         double hz, rc_error *error) {
    rc_names present;
    bool ok = rc_tree_list_attributes(tree, path, &present, error), changes;
    for (size_t i = 0; ok && i < present.count; i++) {
        const char *name = present.names[i], *text;
        ok = rc_metadata_restate(tree, path, name, hz, &changes, &text, error) &&
             (!changes || set(replica, path, name, (change){.text = text, .number = hz}, error));
    }
    return ok;
}
