#include "daemon/containers/hdf5/virtual/mappings.h"

#include "daemon/base/text.h"
#include "daemon/containers/hdf5/handles.h"
#include "daemon/containers/hdf5/locator.h"
#include "daemon/containers/hdf5/types.h"
#include "daemon/files/access_log.h"
#include "daemon/files/root.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

typedef struct source_search {
    const char *name;
    rc_arena *arena;
    const rc_file *found;
    rc_error refusal; /* of the first folder */
} source_search;

/* `folder` is empty, or ends in a slash. */
static void look_in(source_search *s, const char *folder) {
    if (s->found || s->refusal.status == RC_ERROR_RESOURCE)
        return;
    rc_error error;
    rc_file *file = rc_arena_array(s->arena, 1, sizeof *file);
    if (!file || !folder || !(file->path = rc_arena_format(s->arena, "%s%s", folder, s->name))) {
        (void)rc_fail_memory(&s->refusal);
        return;
    }
    bool exists = rc_file_read_version(file, &error);
    rc_access_log_add(file, exists);
    if (exists)
        s->found = file;
    else if (s->refusal.status == RC_OK || error.status == RC_ERROR_RESOURCE)
        s->refusal = error;
}

static const char *folder_of(const char *path, rc_arena *arena) {
    return rc_arena_format(arena, "%.*s", (int)(rc_last_part(path) - path), path);
}

static void look_in_prefixes(source_search *s, const char *beside) {
    static const char origin[] = "${ORIGIN}";
    const char *list = getenv("HDF5_VDS_PREFIX");
    for (const char *at = list; at && *(at += strspn(at, ":")); at += strcspn(at, ":")) {
        bool is_beside = at == list && strncmp(at, origin, strlen(origin)) == 0;
        at += is_beside ? strlen(origin) : 0;
        look_in(s, rc_arena_format(s->arena, "%s%s%.*s/", is_beside ? beside : "",
                                   is_beside ? "." : "", (int)strcspn(at, ":"), at));
    }
}

/* The file that a mapping in `backing` means by `name`, where HDF5 would find it. */
static bool find_source(const rc_file *backing, const char *name, rc_arena *arena,
                        const rc_file **file, rc_error *error) {
    source_search s = {name, arena, .found = strcmp(name, ".") == 0 ? backing : NULL};
    const char *beside = folder_of(backing->path, arena);
    if (!beside)
        return rc_fail_memory(error);
    if (*name == '/') {
        look_in(&s, "");
        s.name = rc_last_part(name);
    }
    look_in_prefixes(&s, beside);
    look_in(&s, beside);
    look_in(&s, "");
    /* Resolving the path would show which folders exist outside a data root. */
    char real[PATH_MAX];
    if (!s.found && !rc_root_path() && realpath(backing->path, real))
        look_in(&s, folder_of(real, arena));
    if (!(*file = s.found))
        *error = s.refusal;
    return s.found != NULL;
}

/* Of virtual datasets whose sources are virtual. */
enum { MOST_DEPTH = 8 };

typedef struct virtual_opening {
    rc_source_opener *open;
    rc_virtual *virtual;
    const rc_file *backing;
    hid_t creation;
    int rank;
    hsize_t extent[H5S_MAX_RANK], reach[H5S_MAX_RANK];
    bool grows[H5S_MAX_RANK];
} virtual_opening;

#define refuse(error, ...) rc_fail(error, RC_ERROR_DATA, __VA_ARGS__)

/* "%%" stands for a percent sign, and "%b" for the number of a block. */
static bool read_name(const virtual_opening *o, ssize_t (*get)(hid_t, size_t, char *, size_t),
                      size_t index, const char **name, rc_error *error) {
    ssize_t length = get(o->creation, index, NULL, 0);
    char *text = length < 0 ? NULL : rc_arena_array(&o->virtual->arena, (size_t)length + 1, 1);
    if (!(*name = text) || get(o->creation, index, text, (size_t)length + 1) < 0)
        return rc_fail_memory(error);
    for (char *at = text; (at = strchr(at, '%')); at++) {
        if (at[1] != '%')
            return refuse(error, "its sources are named by the pattern %s; map each by its name",
                          text);
        memmove(at, at + 1, strlen(at));
    }
    return true;
}

static bool open_source(const virtual_opening *o, size_t index, rc_mapping *m, rc_error *error) {
    rc_arena *arena = &o->virtual->arena;
    const rc_file *found;
    const char *file, *object;
    rc_hdf5_lock();
    m->target = H5Pget_virtual_vspace(o->creation, index);
    m->part = H5Pget_virtual_srcspace(o->creation, index);
    bool ok = read_name(o, H5Pget_virtual_filename, index, &file, error) &&
              read_name(o, H5Pget_virtual_dsetname, index, &object, error);
    rc_hdf5_unlock();
    if (!ok || !find_source(o->backing, file, arena, &found, error))
        return false;
    object += strspn(object, "/");
    return o->open(found, object, false, arena, &m->source, error) &&
           (!m->source.is_single || o->open(found, object, true, arena, &m->source, error)) &&
           (!m->source.is_unreadable || rc_array_fail(&m->source, error, "%s", m->source.fault));
}

static void take_storage(const virtual_opening *o, hid_t dataset, int rank, const hsize_t *extent) {
    hid_t space = H5Dget_space(dataset);
    hsize_t most[H5S_MAX_RANK];
    H5Sget_simple_extent_dims(space, NULL, most);
    rc_hdf5_close(space);
    /* Along an axis that can grow, its chunks may be larger than a copy could have. */
    if (rank != o->rank || memcmp(extent + 1, most + 1, (size_t)(rank - 1) * sizeof *most) != 0 ||
        memcmp(extent + 1, o->extent + 1, (size_t)(rank - 1) * sizeof *extent) != 0)
        return;
    rc_hdf5_close(o->virtual->creation);
    o->virtual->creation = H5Dget_create_plist(dataset);
}

/* Under the lock. */
static bool fit_source(virtual_opening *o, hid_t dataset, rc_mapping *m, rc_error *error) {
    rc_virtual *virtual = o->virtual;
    hid_t stored = H5Dget_type(dataset), space = H5Dget_space(dataset);
    hsize_t extent[H5S_MAX_RANK] = {0}, least[H5S_MAX_RANK], most[H5S_MAX_RANK];
    int rank = m->source.is_single ? 1 : H5Sget_simple_extent_dims(space, extent, NULL), axis;
    extent[0] = (hsize_t)m->source.rows;
    m->type = rc_type_in_memory(stored, true);
    m->source_row_bytes = H5Tget_size(m->type);
    for (int i = 1; i < rank; i++)
        m->source_row_bytes *= extent[i];
    bool is_variable = rc_type_is_variable(stored);
    if (H5Tequal(m->type, virtual->type) > 0) {
        rc_hdf5_close(m->type);
        m->type = H5I_INVALID_HID;
        if (m == virtual->mappings && !rc_locator_of(&m->source)->sources && !m->source.is_single)
            take_storage(o, dataset, rank, extent);
    }
    rc_hdf5_close(space, stored);
    const char *fault = rc_mapping_fit(m, rank, extent, &axis);
    if (!fault && axis >= 0)
        o->grows[axis] = true;
    if (!fault && H5Sget_select_npoints(m->target) > 0) {
        fault = !is_variable ? m->source.fault : m->type >= 0 ? "has another type" : NULL;
        H5Sget_select_bounds(m->target, least, most);
        for (int i = 0; i < o->rank; i++)
            o->reach[i] = most[i] < o->reach[i] ? o->reach[i] : most[i] + 1;
    }
    return !fault || rc_array_fail(&m->source, error, "%s", fault);
}

static void close_mapping(rc_mapping *m) {
    rc_hdf5_close(m->target, m->part, m->type);
}

static bool add_mapping(virtual_opening *o, size_t index, rc_identity *identity, rc_error *error) {
    rc_mapping *m = &o->virtual->mappings[o->virtual->count++];
    m->type = H5I_INVALID_HID;
    hid_t dataset;
    if (!open_source(o, index, m, error) || !rc_hdf5_enter_array(&m->source, &dataset, error))
        return false;
    bool ok = H5Sget_simple_extent_ndims(m->target) == o->rank ? fit_source(o, dataset, m, error)
                                                               : refuse(error, "it is damaged");
    uint64_t versions[] = {rc_file_hash(m->source.file, 0), rc_file_hash(m->source.backing, 0),
                           rc_locator_of(&m->source)->address, rc_locator_of(&m->source)->sources};
    rc_identity_add(identity, versions, sizeof versions);
    if (ok && H5Sget_select_npoints(m->target) == 0) {
        close_mapping(m);
        o->virtual->count--;
    }
    rc_hdf5_unlock();
    return ok;
}

/* Each value of variable length must be read once, since its memory is then the caller's. */
static bool has_distinct_rows(const rc_virtual *virtual, const rc_mapping *m) {
    for (const rc_mapping *other = virtual->mappings; other < m; other++)
        if (other->first_row < m->end_row && m->first_row < other->end_row)
            return false;
    return m->source_row >= 0;
}

/* Under the lock. What HDF5 says of an axis that grows may come from an older source. */
static bool settle_extent(virtual_opening *o, rc_error *error) {
    rc_virtual *virtual = o->virtual;
    virtual->row_bytes = virtual->element;
    for (int axis = 0; axis < o->rank; axis++) {
        o->extent[axis] = o->grows[axis] ? o->reach[axis] : o->extent[axis];
        if (o->reach[axis] > o->extent[axis] ||
            (axis &&
             __builtin_mul_overflow(virtual->row_bytes, o->extent[axis], &virtual->row_bytes)))
            return refuse(error, "it is damaged");
    }
    H5Sset_extent_simple(virtual->space, o->rank, o->extent, NULL);
    bool is_variable = rc_type_is_variable(virtual->type);
    for (rc_mapping *m = virtual->mappings; m < virtual->mappings + virtual->count; m++) {
        H5Sset_extent_simple(m->target, o->rank, o->extent, NULL);
        rc_mapping_measure(m);
        if (is_variable && !has_distinct_rows(virtual, m))
            return refuse(error, "values of variable length must be mapped as runs of whole rows");
    }
    H5D_fill_value_t status;
    if (is_variable || H5Pfill_value_defined(o->creation, &status) < 0 ||
        status != H5D_FILL_VALUE_USER_DEFINED)
        return true;
    void *fill = rc_arena_array(&virtual->arena, 1, virtual->element);
    return (virtual->fill = fill) ? H5Pget_fill_value(o->creation, virtual->type, fill) >= 0 ||
                                        refuse(error, "%s", rc_hdf5_why().text)
                                  : rc_fail_memory(error);
}

static bool add_mappings(virtual_opening *o, size_t count, rc_error *error) {
    static _Thread_local int depth;
    rc_virtual *virtual = o->virtual;
    if (o->rank < 1)
        return refuse(error, "it is a single value; store that in the file");
    if (depth == MOST_DEPTH)
        return refuse(error, "its sources lead back to it, or nest over %d deep", MOST_DEPTH);
    if (!(virtual->mappings = rc_arena_array(&virtual->arena, count + 1, sizeof(rc_mapping))))
        return rc_fail_memory(error);
    rc_identity identity = {0};
    bool ok = true;
    depth++;
    for (size_t i = 0; ok && i < count; i++)
        ok = add_mapping(o, i, &identity, error);
    depth--;
    virtual->hash = identity.low | 1;
    rc_hdf5_lock();
    ok = ok && settle_extent(o, error);
    rc_hdf5_unlock();
    return ok;
}

static const rc_file *copy_file(const rc_file *file, rc_arena *arena) {
    rc_file *copy = rc_arena_array(arena, 1, sizeof *copy);
    if (copy)
        *copy = (rc_file){rc_arena_format(arena, "%s", file->path), file->version};
    return copy && copy->path ? copy : NULL;
}

bool rc_virtual_open(const rc_array *array, rc_source_opener *open, rc_virtual *virtual,
                     rc_error *error) {
    *virtual = (rc_virtual){.hash = 1, .space = -1, .stored = -1, .type = -1, .creation = -1};
    virtual_opening o = {open, virtual, .backing = copy_file(array->backing, &virtual->arena)};
    hid_t dataset;
    if (!o.backing)
        return rc_fail_memory(error);
    if (!rc_hdf5_enter_array(array, &dataset, error))
        return false;
    o.creation = H5Dget_create_plist(dataset);
    virtual->space = H5Dget_space(dataset);
    virtual->stored = H5Dget_type(dataset);
    virtual->type = rc_type_in_memory(virtual->stored, true);
    virtual->element = H5Tget_size(virtual->type);
    virtual->creation = H5Pcreate(H5P_DATASET_CREATE);
    o.rank = H5Sget_simple_extent_dims(virtual->space, o.extent, NULL);
    size_t count;
    rc_error why;
    bool ok = (o.rank >= 0 && H5Pget_virtual_count(o.creation, &count) >= 0) ||
              refuse(&why, "it is damaged");
    rc_hdf5_unlock();
    ok = ok && add_mappings(&o, count, &why);
    rc_hdf5_lock();
    rc_hdf5_close(o.creation);
    rc_hdf5_unlock();
    if (ok)
        return true;
    if (why.status != RC_ERROR_DATA)
        return rc_fail(error, why.status, "%s", why.message);
    /* Of a chain of them, the last one's fault is what helps. */
    static const char start[] = "is a virtual dataset that cannot be read: ";
    const char *inner = strstr(why.message, start);
    virtual->fault = rc_arena_format(&virtual->arena, "%s%s", start,
                                     inner ? inner + strlen(start) : why.message);
    return virtual->fault || rc_fail_memory(error);
}

void rc_virtual_close(rc_virtual *virtual) {
    rc_hdf5_lock();
    for (size_t i = 0; i < virtual->count; i++)
        close_mapping(&virtual->mappings[i]);
    rc_hdf5_close(virtual->creation, virtual->type, virtual->stored, virtual->space);
    rc_hdf5_unlock();
    rc_arena_free(&virtual->arena);
}
