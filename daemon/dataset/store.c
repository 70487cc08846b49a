#include "daemon/dataset/library.h"

#include "daemon/dataset/diagnosis.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { OPEN_FILES = 32, OPEN_DATASETS = 32, SHELF_BYTES = 256 << 20 };

/* For each open dataset, and used only by those that HDF5 must inflate itself. */
enum { CHUNK_CACHE_BYTES = 8 << 20, CHUNK_CACHE_SLOTS = 521 };

typedef struct open_file {
    rc_file_version version;
    hid_t handle;
    uint64_t last_use; /* 0 when the entry is free */
} open_file;

typedef struct open_dataset {
    const open_file *file; /* NULL when the entry is free */
    char *path;
    hid_t handle;
    uint64_t last_use;
} open_dataset;

struct rc_store {
    pthread_mutex_t lock;
    hid_t access;
    open_file files[OPEN_FILES];
    open_dataset datasets[OPEN_DATASETS];
    uint64_t uses;
    rc_shelf *shelf;
    rc_pool *pool;
};

static herr_t keep_first(unsigned depth, const H5E_error2_t *entry, void *context) {
    rc_hdf5_reason *reason = context;
    if (depth == 0 && entry->desc)
        snprintf(reason->text, sizeof reason->text, "%s", entry->desc);
    return 0;
}

rc_hdf5_reason rc_hdf5_why(void) {
    rc_hdf5_reason reason = {"no reason given"};
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &reason);
    return reason;
}

void rc_hdf5_close(hid_t id) {
    if (id >= 0)
        H5Idec_ref(id);
}

void rc_store_lock(rc_store *store) {
    static _Thread_local bool is_quiet; /* a thread-safe HDF5 keeps that for each thread */
    pthread_mutex_lock(&store->lock);
    is_quiet = is_quiet || H5Eset_auto2(H5E_DEFAULT, NULL, NULL) >= 0;
}

void rc_store_leave(rc_store *store) {
    H5Eclear2(H5E_DEFAULT);
    pthread_mutex_unlock(&store->lock);
}

/* Under our lock a recorder's open would fail, after it had emptied the file. Only the variable
 * also reaches the files that HDF5 opens by itself, behind external links. */
void rc_store_prepare(void) {
    setenv("HDF5_USE_FILE_LOCKING", "FALSE", true);
}

bool rc_store_open(rc_store **store, rc_error *error) {
    rc_store *made = calloc(1, sizeof *made);
    if (!made || !(made->shelf = rc_shelf_open(SHELF_BYTES))) {
        free(made);
        return rc_fail_memory(error);
    }
    pthread_mutex_init(&made->lock, NULL);
    rc_store_lock(made);
    made->access = H5Pcreate(H5P_FILE_ACCESS);
    bool ok = rc_plugins_register() &&
              H5Pset_cache(made->access, 0, CHUNK_CACHE_SLOTS, CHUNK_CACHE_BYTES, 0.75) >= 0;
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

rc_shelf *rc_store_shelf(const rc_store *store) {
    return store->shelf;
}

void rc_store_run(const rc_store *store, int64_t count, int64_t grain, rc_pool_body *body,
                  void *context) {
    if (store->pool)
        rc_pool_run(store->pool, count, grain, body, context);
    else
        body(context, 0, count);
}

static void close_dataset(open_dataset *entry) {
    if (entry->file)
        H5Dclose(entry->handle);
    free(entry->path);
    *entry = (open_dataset){0};
}

static void close_file(rc_store *store, open_file *entry) {
    if (!entry->last_use)
        return;
    for (int i = 0; i < OPEN_DATASETS; i++)
        if (store->datasets[i].file == entry)
            close_dataset(&store->datasets[i]);
    H5Fclose(entry->handle);
    entry->last_use = 0;
}

void rc_store_forget(rc_store *store) {
    rc_store_lock(store);
    for (int i = 0; i < OPEN_FILES; i++)
        close_file(store, &store->files[i]);
    rc_store_leave(store);
    rc_shelf_clear(store->shelf);
}

void rc_store_close(rc_store *store) {
    if (!store)
        return;
    rc_store_forget(store);
    rc_shelf_close(store->shelf);
    rc_hdf5_close(store->access);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

static bool open_into(rc_store *store, const rc_file *file, open_file *entry, rc_error *error) {
    close_file(store, entry);
    if (!rc_file_diagnose(file, error))
        return false;
    entry->handle = H5Fopen(file->path, H5F_ACC_RDONLY, store->access);
    if (entry->handle < 0)
        return rc_fail(error, RC_ERROR_DATA, "%s is damaged (%s); restore it from a copy",
                       file->path, rc_hdf5_why().text);
    entry->version = file->version;
    return true;
}

static open_file *enter(rc_store *store, const rc_file *file, rc_error *error) {
    rc_store_lock(store);
    open_file *entry = &store->files[0];
    for (int i = 0; i < OPEN_FILES; i++) {
        open_file *other = &store->files[i];
        /* HDF5 shares state between handles of one inode, so an old version's must go first. */
        if (other->last_use && other->version.device == file->version.device &&
            other->version.inode == file->version.inode) {
            entry = other;
            break;
        }
        if (other->last_use < entry->last_use)
            entry = other;
    }
    bool current =
        entry->last_use && memcmp(&entry->version, &file->version, sizeof file->version) == 0;
    if (!current && !open_into(store, file, entry, error)) {
        rc_store_leave(store);
        return NULL;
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

static bool open_dataset_into(const open_file *in, const rc_file *file, const char *path,
                              open_dataset *entry, rc_error *error) {
    hid_t handle = H5Dopen2(in->handle, rc_hdf5_path(path), H5P_DEFAULT);
    if (handle < 0)
        return rc_fail(error, RC_ERROR_DATA, "%s: %s: cannot be opened: %s", file->path, path,
                       rc_hdf5_why().text);
    close_dataset(entry);
    *entry = (open_dataset){in, strdup(path), handle, 0};
    if (entry->path)
        return true;
    close_dataset(entry);
    return rc_fail_memory(error);
}

bool rc_store_enter_dataset(rc_store *store, const rc_file *file, const char *path, hid_t *dataset,
                            rc_error *error) {
    const open_file *in = enter(store, file, error);
    if (!in)
        return false;
    open_dataset *entry = &store->datasets[0];
    bool found = false;
    for (open_dataset *each = entry; each < store->datasets + OPEN_DATASETS && !found; each++) {
        found = each->file == in && strcmp(each->path, path) == 0;
        if (found || each->last_use < entry->last_use)
            entry = each;
    }
    if (!found && !open_dataset_into(in, file, path, entry, error)) {
        rc_store_leave(store);
        return false;
    }
    entry->last_use = ++store->uses;
    *dataset = entry->handle;
    return true;
}
