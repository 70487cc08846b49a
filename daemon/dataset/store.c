#include "daemon/dataset/library.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* The chunk cache must hold every chunk that one row touches, or each row inflates them anew. */
enum { OPEN_FILES = 32, CHUNK_CACHE_BYTES = 64 << 20, CHUNK_CACHE_SLOTS = 1031 };

typedef struct open_file {
    rc_file_version version;
    hid_t handle;
    uint64_t last_use; /* 0 when the entry is free */
} open_file;

struct rc_store {
    pthread_mutex_t lock;
    hid_t access;
    open_file files[OPEN_FILES];
    uint64_t uses;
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

static void lock(rc_store *store) {
    pthread_mutex_lock(&store->lock);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL); /* a thread-safe HDF5 keeps this for each thread */
}

void rc_store_leave(rc_store *store) {
    H5Eclear2(H5E_DEFAULT);
    pthread_mutex_unlock(&store->lock);
}

bool rc_store_open(rc_store **store, rc_error *error) {
    rc_store *made = calloc(1, sizeof *made);
    if (!made)
        return rc_fail_memory(error);
    pthread_mutex_init(&made->lock, NULL);
    lock(made);
    /* What can be read must not hang on the plugins that happen to be installed. */
    H5PLset_loading_state(0);
    made->access = H5Pcreate(H5P_FILE_ACCESS);
    /* Under our lock a recorder's open would fail, after it had emptied the file. */
    bool ok = H5Pset_file_locking(made->access, false, true) >= 0 &&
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

static void close_file(open_file *entry) {
    if (entry->last_use)
        H5Fclose(entry->handle);
    entry->last_use = 0;
}

void rc_store_forget(rc_store *store) {
    lock(store);
    for (int i = 0; i < OPEN_FILES; i++)
        close_file(&store->files[i]);
    rc_store_leave(store);
}

void rc_store_close(rc_store *store) {
    if (!store)
        return;
    rc_store_forget(store);
    rc_hdf5_close(store->access);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

/* Finds the faults that HDF5 would miss, or report in its own terms. */
static bool examine(const rc_file *file, rc_error *error) {
    static const char lfs_pointer[] = "version https://git-lfs";
    int fd = open(file->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return rc_file_fail(file->path, error);
    char head[sizeof lfs_pointer] = "";
    ssize_t got = read(fd, head, sizeof head - 1);
    const char *fault = NULL;
    if (flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        fault = "is open for writing in another program; wait until that has closed it";
    else if (got == 0)
        fault = "is empty";
    else if (strcmp(head, lfs_pointer) == 0)
        fault = "is a Git LFS pointer; fetch the data with `git lfs pull`";
    bool ok = fault ? rc_fail(error, RC_ERROR_DATA, "%s %s", file->path, fault)
                    : rc_file_check(file, fd, error);
    close(fd);
    return ok;
}

static bool open_into(rc_store *store, const rc_file *file, open_file *entry, rc_error *error) {
    close_file(entry);
    if (!examine(file, error))
        return false;
    entry->handle = H5Fopen(file->path, H5F_ACC_RDONLY, store->access);
    if (entry->handle < 0)
        return rc_fail(error, RC_ERROR_DATA, "%s is not an HDF5 file, or is damaged: %s",
                       file->path, rc_hdf5_why().text);
    entry->version = file->version;
    return true;
}

bool rc_store_enter(rc_store *store, const rc_file *file, hid_t *handle, rc_error *error) {
    lock(store);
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
        return false;
    }
    entry->last_use = ++store->uses;
    *handle = entry->handle;
    return true;
}
