#include "daemon/containers/hdf5/handles.h"

#include "daemon/containers/hdf5/locator.h"
#include "daemon/containers/hdf5/read_driver.h"
#include "daemon/files/access_log.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OPEN_FILES = 32, OPEN_OBJECTS = 32, METADATA_BYTES = 256 << 10 };

/* For each open dataset, and used only by those that HDF5 must inflate itself. */
enum { LIBRARY_CACHE_BYTES = 8 << 20, LIBRARY_CACHE_SLOTS = 521 };

typedef struct file_handle {
    rc_file_version version;
    char path[PATH_MAX]; /* where its links start from */
    hid_t handle, root;
    uint64_t last_use; /* 0 when the entry is free */
} file_handle;

typedef struct object_handle {
    const file_handle *file; /* NULL when the entry is free */
    char *path;              /* NULL for one that was opened by its address */
    uint64_t address;
    rc_object object;
    const rc_access_log *log; /* a linked one serves only that, so that no log misses a link */
    uint64_t last_use;
} object_handle;

static struct {
    hid_t access;
    file_handle files[OPEN_FILES];
    object_handle objects[OPEN_OBJECTS];
    uint64_t uses;
} kept; /* under the lock */

/* Indexing visits each object once. HDF5 takes that for a cache that is too small, and would let it
 * grow to hundreds of MiB for each file. */
static bool curb_metadata_cache(hid_t access) {
    H5AC_cache_config_t config = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    if (H5Pget_mdc_config(access, &config) < 0)
        return false;
    config.lower_hr_threshold = 0.5;
    config.initial_size = config.min_size = METADATA_BYTES;
    return H5Pset_mdc_config(access, &config) >= 0;
}

bool rc_handles_start(void) {
    kept.access = H5Pcreate(H5P_FILE_ACCESS);
    return rc_read_driver_attach(kept.access) && curb_metadata_cache(kept.access) &&
           H5Pset_cache(kept.access, 0, LIBRARY_CACHE_SLOTS, LIBRARY_CACHE_BYTES, 0.75) >= 0;
}

static void close_object(object_handle *entry) {
    if (entry->file)
        rc_hdf5_close(entry->object.handle);
    free(entry->path);
    *entry = (object_handle){0};
}

static void close_file(file_handle *entry) {
    if (!entry->last_use)
        return;
    for (int i = 0; i < OPEN_OBJECTS; i++)
        if (kept.objects[i].file == entry)
            close_object(&kept.objects[i]);
    rc_hdf5_close(entry->root);
    H5Fclose(entry->handle);
    entry->last_use = 0;
}

static bool is_open_on(const file_handle *entry, const rc_file *file) {
    return entry->last_use && memcmp(&entry->version, &file->version, sizeof file->version) == 0 &&
           strcmp(entry->path, file->path) == 0;
}

void rc_handles_close(const rc_file *file) {
    rc_hdf5_lock();
    for (file_handle *each = kept.files; each < kept.files + OPEN_FILES; each++)
        if (!file || is_open_on(each, file))
            close_file(each);
    rc_hdf5_unlock();
}

/* The file's entry; or the one to replace. */
static file_handle *find_file(const rc_file *file, bool *is_open) {
    file_handle *oldest = kept.files;
    for (file_handle *each = kept.files; each < kept.files + OPEN_FILES; each++) {
        if ((*is_open = is_open_on(each, file)))
            return each;
        oldest = each->last_use < oldest->last_use ? each : oldest;
    }
    return oldest;
}

static file_handle *enter(const rc_file *file, rc_error *error) {
    rc_hdf5_lock();
    bool is_open;
    file_handle *entry = find_file(file, &is_open);
    if (!is_open) {
        close_file(entry);
        entry->version = file->version;
        snprintf(entry->path, sizeof entry->path, "%s", file->path);
        if (!rc_read_driver_open(file, kept.access, &entry->handle, error)) {
            rc_hdf5_unlock();
            return NULL;
        }
        /* Not every call on an object takes a file for its root. */
        entry->root = H5Gopen2(entry->handle, "/", H5P_DEFAULT);
    }
    entry->last_use = ++kept.uses;
    return entry;
}

bool rc_hdf5_enter(const rc_file *file, hid_t *handle, rc_error *error) {
    const file_handle *entry = enter(file, error);
    if (entry)
        *handle = entry->handle;
    return entry != NULL;
}

/* Takes the entry's path and handle. */
static rc_object keep(object_handle entry) {
    object_handle *oldest = kept.objects;
    for (object_handle *each = kept.objects; each < kept.objects + OPEN_OBJECTS; each++)
        oldest = each->last_use < oldest->last_use ? each : oldest;
    close_object(oldest);
    *oldest = entry;
    oldest->last_use = ++kept.uses;
    return entry.object;
}

/* By the first `length` bytes of `path`, or without a path by its address. */
static const rc_object *find_object(const file_handle *in, const char *path, size_t length,
                                    uint64_t address) {
    for (object_handle *each = kept.objects; each < kept.objects + OPEN_OBJECTS; each++) {
        if (each->file != in || each->address != address ||
            (path &&
             (!each->path || strncmp(each->path, path, length) != 0 || each->path[length])) ||
            (each->object.is_linked && each->log != rc_access_log_current()))
            continue;
        each->last_use = ++kept.uses;
        return &each->object;
    }
    return NULL;
}

/* Each group on the way stays open, since a search among 10,000 episodes costs more than the rest.
 */
static rc_object open_path(const file_handle *in, const char *path, rc_error *why) {
    const rc_object *known = find_object(in, path, strlen(path), 0);
    if (known)
        return *known;
    rc_object object = {.handle = in->root};
    const rc_read_driver_links *links = rc_read_driver_reset();
    for (size_t start, end = 0; path[start = end + strspn(path + end, "/")];) {
        end = start + strcspn(path + start, "/");
        if ((known = find_object(in, path, end, 0))) {
            object = *known;
            continue;
        }
        char *head = strndup(path, end);
        object.handle = head ? H5Oopen(object.handle, head + start, H5P_DEFAULT) : H5I_INVALID_HID;
        object.is_linked |= links->followed;
        if (object.handle >= 0) {
            keep((object_handle){in, head, 0, object, rc_access_log_current(), 0});
            continue;
        }
        object.is_refused = links->refusal.status != RC_OK;
        if (!head)
            (void)rc_fail_memory(why);
        else if (object.is_refused)
            rc_error_set(why, links->refusal.status, "its link leads to no usable file: %s",
                         links->refusal.message);
        else
            rc_error_set(why, RC_ERROR_DATA, "%s", rc_hdf5_why().text);
        free(head);
        break;
    }
    return object;
}

bool rc_hdf5_enter_object(const rc_file *file, const char *path, rc_object *object, rc_error *why,
                          rc_error *error) {
    const file_handle *in = enter(file, error);
    if (!in)
        return false;
    why->status = RC_OK;
    *object = open_path(in, path, why);
    if (object->handle >= 0 || why->status != RC_ERROR_RESOURCE)
        return true;
    rc_hdf5_unlock();
    return rc_fail(error, why->status, "%s: %s: %s", file->path, path, why->message);
}

bool rc_hdf5_enter_dataset(const rc_file *file, const char *path, hid_t *dataset, rc_error *error) {
    rc_object object;
    rc_error why;
    if (!rc_hdf5_enter_object(file, path, &object, &why, error))
        return false;
    *dataset = object.handle;
    if (object.handle >= 0 && H5Iget_type(object.handle) == H5I_DATASET)
        return true;
    rc_hdf5_unlock();
    return rc_fail(error, RC_ERROR_DATA, "%s: %s: cannot be opened: %s", file->path, path,
                   object.handle < 0 ? why.message : "it is no dataset");
}

/* A link is not followed again, since by now it may lead elsewhere. */
bool rc_hdf5_enter_array(const rc_array *array, hid_t *dataset, rc_error *error) {
    if (array->backing == array->file)
        return rc_hdf5_enter_dataset(array->file, array->object, dataset, error);
    const file_handle *in = enter(array->backing, error);
    if (!in)
        return false;
    const rc_object *known = find_object(in, NULL, 0, rc_locator_of(array)->address);
    *dataset = known ? known->handle : H5Oopen_by_addr(in->handle, rc_locator_of(array)->address);
    if (*dataset < 0) {
        rc_array_error(array, error, "cannot be opened: %s", rc_hdf5_why().text);
        rc_hdf5_unlock();
    } else if (!known) {
        keep((object_handle){in, .address = rc_locator_of(array)->address,
                             .object = {.handle = *dataset}});
    }
    return *dataset >= 0;
}
