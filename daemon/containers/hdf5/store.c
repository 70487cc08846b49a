#include "daemon/containers/hdf5/library.h"

#include "daemon/containers/hdf5/read_driver.h"
#include "daemon/containers/hdf5/virtual/virtual.h"
#include "daemon/files/access_log.h"
#include "daemon/files/watch.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum {
    OPEN_FILES = 32,
    OPEN_OBJECTS = 32,
    CHUNK_CACHE_BYTES = 256 << 20,
    METADATA_BYTES = 256 << 10
};

/* For each open dataset, and used only by those that HDF5 must inflate itself. */
enum { LIBRARY_CACHE_BYTES = 8 << 20, LIBRARY_CACHE_SLOTS = 521 };

typedef struct open_file {
    rc_file_version version;
    char path[PATH_MAX]; /* where its links start from */
    hid_t handle, root;
    uint64_t last_use; /* 0 when the entry is free */
} open_file;

typedef struct open_object {
    const open_file *file; /* NULL when the entry is free */
    char *path;            /* NULL for one that was opened by its address */
    uint64_t address;
    rc_object object;
    const rc_access_log *log; /* a linked one serves only that, so that no log misses a link */
    uint64_t last_use;
} open_object;

struct rc_store {
    pthread_mutex_t lock;
    hid_t access;
    open_file files[OPEN_FILES];
    open_object objects[OPEN_OBJECTS];
    uint64_t uses;
    rc_chunk_cache *cache;
    rc_virtual_cache *virtuals;
    rc_pool *pool;
};

void rc_store_lock(rc_store *store) {
    static _Thread_local bool is_quiet; /* a thread-safe HDF5 keeps that for each thread */
    pthread_mutex_lock(&store->lock);
    is_quiet = is_quiet || H5Eset_auto2(H5E_DEFAULT, NULL, NULL) >= 0;
}

void rc_store_leave(rc_store *store) {
    H5Eclear2(H5E_DEFAULT);
    pthread_mutex_unlock(&store->lock);
}

/* Many cluster file systems refuse the lock that HDF5 takes on a file that it creates. And a write
 * beyond `ulimit -f` should fail as on a full disk, not end the process. */
void rc_store_prepare(void) {
    signal(SIGXFSZ, SIG_IGN);
    setenv("HDF5_USE_FILE_LOCKING", "FALSE", true);
}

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

bool rc_store_open(rc_store **store, rc_error *error) {
    rc_store *made = calloc(1, sizeof *made);
    if (!made || !(made->virtuals = rc_virtual_cache_open()) ||
        !(made->cache = rc_chunk_cache_open(CHUNK_CACHE_BYTES))) {
        if (made)
            rc_virtual_cache_close(made->virtuals);
        free(made);
        return rc_fail_memory(error);
    }
    rc_watch_start();
    pthread_mutex_init(&made->lock, NULL);
    rc_store_lock(made);
    made->access = H5Pcreate(H5P_FILE_ACCESS);
    bool ok = rc_plugins_register() && rc_read_driver_attach(made->access) &&
              curb_metadata_cache(made->access) &&
              H5Pset_cache(made->access, 0, LIBRARY_CACHE_SLOTS, LIBRARY_CACHE_BYTES, 0.75) >= 0;
    if (!ok)
        rc_error_set(error, RC_ERROR_RESOURCE, "cannot start HDF5: %s", rc_hdf5_why().text);
    rc_store_leave(made);
    if (ok)
        *store = made;
    else
        rc_store_close(made);
    return ok;
}

void rc_store_use_pool(rc_store *store, rc_pool *pool) {
    store->pool = pool;
}

rc_chunk_cache *rc_store_chunk_cache(const rc_store *store) {
    return store->cache;
}

rc_virtual_cache *rc_store_virtual_cache(const rc_store *store) {
    return store->virtuals;
}

void rc_store_run(const rc_store *store, int64_t count, int64_t grain, rc_pool_body *body,
                  void *context) {
    if (store->pool)
        rc_pool_run(store->pool, count, grain, body, context);
    else
        body(context, 0, count);
}

static void close_object(open_object *entry) {
    if (entry->file)
        rc_hdf5_close(entry->object.handle);
    free(entry->path);
    *entry = (open_object){0};
}

static void close_file(rc_store *store, open_file *entry) {
    if (!entry->last_use)
        return;
    for (int i = 0; i < OPEN_OBJECTS; i++)
        if (store->objects[i].file == entry)
            close_object(&store->objects[i]);
    rc_hdf5_close(entry->root);
    H5Fclose(entry->handle);
    entry->last_use = 0;
}

void rc_store_forget(rc_store *store) {
    rc_virtual_cache_clear(store);
    rc_store_lock(store);
    for (int i = 0; i < OPEN_FILES; i++)
        close_file(store, &store->files[i]);
    rc_store_leave(store);
    rc_chunk_cache_clear(store->cache);
}

void rc_store_close(rc_store *store) {
    if (!store)
        return;
    rc_store_forget(store);
    rc_chunk_cache_close(store->cache);
    rc_virtual_cache_close(store->virtuals);
    rc_hdf5_close(store->access);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

/* The file's entry; or the one to replace. */
static open_file *find_file(rc_store *store, const rc_file *file, bool *is_open) {
    open_file *oldest = store->files;
    for (open_file *each = store->files; each < store->files + OPEN_FILES; each++) {
        *is_open = each->last_use &&
                   memcmp(&each->version, &file->version, sizeof file->version) == 0 &&
                   strcmp(each->path, file->path) == 0;
        if (*is_open)
            return each;
        oldest = each->last_use < oldest->last_use ? each : oldest;
    }
    return oldest;
}

void rc_store_release(rc_store *store, const rc_file *file) {
    rc_store_lock(store);
    bool is_open;
    open_file *entry = find_file(store, file, &is_open);
    if (is_open)
        close_file(store, entry);
    rc_store_leave(store);
}

static open_file *enter(rc_store *store, const rc_file *file, rc_error *error) {
    rc_store_lock(store);
    bool is_open;
    open_file *entry = find_file(store, file, &is_open);
    if (!is_open) {
        close_file(store, entry);
        entry->version = file->version;
        snprintf(entry->path, sizeof entry->path, "%s", file->path);
        if (!rc_read_driver_open(file, store->access, &entry->handle, error)) {
            rc_store_leave(store);
            return NULL;
        }
        /* Not every call on an object takes a file for its root. */
        entry->root = H5Gopen2(entry->handle, "/", H5P_DEFAULT);
    }
    entry->last_use = ++store->uses;
    return entry;
}

bool rc_store_enter(rc_store *store, const rc_file *file, hid_t *handle, rc_error *error) {
    const open_file *entry = enter(store, file, error);
    if (entry)
        *handle = entry->handle;
    return entry != NULL;
}

/* Takes the entry's path and handle. */
static rc_object keep(rc_store *store, open_object entry) {
    open_object *oldest = store->objects;
    for (open_object *each = store->objects; each < store->objects + OPEN_OBJECTS; each++)
        oldest = each->last_use < oldest->last_use ? each : oldest;
    close_object(oldest);
    *oldest = entry;
    oldest->last_use = ++store->uses;
    return entry.object;
}

/* By the first `length` bytes of `path`, or without a path by its address. */
static const rc_object *find_object(rc_store *store, const open_file *in, const char *path,
                                    size_t length, uint64_t address) {
    for (open_object *each = store->objects; each < store->objects + OPEN_OBJECTS; each++) {
        if (each->file != in || each->address != address ||
            (path &&
             (!each->path || strncmp(each->path, path, length) != 0 || each->path[length])) ||
            (each->object.is_linked && each->log != rc_access_log_current()))
            continue;
        each->last_use = ++store->uses;
        return &each->object;
    }
    return NULL;
}

/* Each group on the way stays open, since a search among 10,000 episodes costs more than the rest.
 */
static rc_object open_path(rc_store *store, const open_file *in, const char *path, rc_error *why) {
    const rc_object *known = find_object(store, in, path, strlen(path), 0);
    if (known)
        return *known;
    rc_object object = {.handle = in->root};
    const rc_read_driver_links *links = rc_read_driver_reset();
    for (size_t start, end = 0; path[start = end + strspn(path + end, "/")];) {
        end = start + strcspn(path + start, "/");
        if ((known = find_object(store, in, path, end, 0))) {
            object = *known;
            continue;
        }
        char *head = strndup(path, end);
        object.handle = head ? H5Oopen(object.handle, head + start, H5P_DEFAULT) : H5I_INVALID_HID;
        object.is_linked |= links->followed;
        if (object.handle >= 0) {
            keep(store, (open_object){in, head, 0, object, rc_access_log_current(), 0});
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

bool rc_store_enter_object(rc_store *store, const rc_file *file, const char *path,
                           rc_object *object, rc_error *why, rc_error *error) {
    const open_file *in = enter(store, file, error);
    if (!in)
        return false;
    why->status = RC_OK;
    *object = open_path(store, in, path, why);
    if (object->handle >= 0 || why->status != RC_ERROR_RESOURCE)
        return true;
    rc_store_leave(store);
    return rc_fail(error, why->status, "%s: %s: %s", file->path, path, why->message);
}

bool rc_store_enter_dataset(rc_store *store, const rc_file *file, const char *path, hid_t *dataset,
                            rc_error *error) {
    rc_object object;
    rc_error why;
    if (!rc_store_enter_object(store, file, path, &object, &why, error))
        return false;
    *dataset = object.handle;
    if (object.handle >= 0 && H5Iget_type(object.handle) == H5I_DATASET)
        return true;
    rc_store_leave(store);
    return rc_fail(error, RC_ERROR_DATA, "%s: %s: cannot be opened: %s", file->path, path,
                   object.handle < 0 ? why.message : "it is no dataset");
}

/* A link is not followed again, since by now it may lead elsewhere. */
bool rc_store_enter_array(rc_store *store, const rc_array *array, hid_t *dataset, rc_error *error) {
    if (array->holder == array->file)
        return rc_store_enter_dataset(store, array->file, array->object, dataset, error);
    const open_file *in = enter(store, array->holder, error);
    if (!in)
        return false;
    const rc_object *known = find_object(store, in, NULL, 0, array->address);
    *dataset = known ? known->handle : H5Oopen_by_addr(in->handle, array->address);
    if (*dataset < 0) {
        rc_array_error(array, error, "cannot be opened: %s", rc_hdf5_why().text);
        rc_store_leave(store);
    } else if (!known) {
        keep(store, (open_object){in, .address = array->address, .object = {.handle = *dataset}});
    }
    return *dataset >= 0;
}
