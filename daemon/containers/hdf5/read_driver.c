#include "daemon/containers/hdf5/read_driver.h"

#include "daemon/containers/hdf5/diagnosis.h"
#include "daemon/files/access_log.h"
#include "daemon/files/root.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if H5_VERSION_GE(1, 13, 2)
#include <H5FDdevelop.h>
#endif

/* HDF5 asks for a few hundred bytes at a time, mostly near those that it has just had. */
enum { BLOCK_BYTES = 16 << 10, BLOCKS = 4 };

typedef struct read_block {
    haddr_t start;
    size_t size;
    uint64_t last_use;
} read_block;

typedef struct input_file {
    H5FD_t base;
    int fd;
    rc_file file;
    haddr_t allocated;
    bool is_unclosed;
    uint64_t uses;
    read_block blocks[BLOCKS];
    char bytes[]; /* of the blocks, and then the path */
} input_file;

/* HDF5 gives a driver no way to hear from its caller, or to answer. */
static struct {
    const rc_file *file; /* the one that rc_read_driver_open is opening */
    int fd;
    bool is_unclosed; /* the file that was last opened */
    rc_read_driver_links links;
} call;

static H5FD_t *adopt(const rc_file *file, int fd) {
    size_t room = (size_t)BLOCKS * BLOCK_BYTES, length = strlen(file->path) + 1;
    input_file *in = malloc(sizeof *in + room + length);
    if (!in) {
        (void)rc_fail_memory(&call.links.refusal);
        rc_access_log_add_fault(&call.links.refusal);
        close(fd);
        return NULL;
    }
    *in = (input_file){.fd = fd, .file = *file, .is_unclosed = call.is_unclosed};
    in->file.path = memcpy(in->bytes + room, file->path, length);
    return &in->base;
}

static bool open_checked(const rc_file *file, int *fd, rc_error *error) {
    if (!rc_file_open(file, fd, error))
        return false;
    if (rc_file_diagnose(file, *fd, &call.is_unclosed, error))
        return true;
    close(*fd);
    return false;
}

/* HDF5 tries several places. A file that is there explains more than one that is not. */
static H5FD_t *open_linked(const char *path) {
    rc_file file = {.path = path};
    rc_error error, *refusal = &call.links.refusal;
    int fd;
    bool exists = rc_file_read_version(&file, &error),
         ok = exists && open_checked(&file, &fd, &error);
    rc_access_log_add(&file, ok);
    call.links.followed = true;
    if (ok) {
        refusal->status = RC_OK;
        return adopt(&file, fd);
    }
    if (error.status == RC_ERROR_RESOURCE)
        rc_access_log_add_fault(&error);
    if (exists || refusal->status == RC_OK || error.status == RC_ERROR_RESOURCE)
        *refusal = error;
    return NULL;
}

static H5FD_t *open_file(const char *path, unsigned flags, hid_t access, haddr_t largest) {
    (void)flags, (void)access, (void)largest;
    const rc_file *file = call.file;
    call.file = NULL;
    return file ? adopt(file, call.fd) : open_linked(path);
}

static herr_t close_file(H5FD_t *file) {
    close(((input_file *)file)->fd);
    free(file);
    return 0;
}

/* HDF5 shares what it has read between equal files, so two versions must differ. */
static int compare_files(const H5FD_t *a, const H5FD_t *b) {
    return memcmp(&((const input_file *)a)->file.version, &((const input_file *)b)->file.version,
                  sizeof(rc_file_version));
}

/* With this feature HDF5 also seeks a link's file beside the target of a symbolic link. It resolves
 * the path by itself for that, and so would show which folders exist outside a data root. */
static herr_t query(const H5FD_t *file, unsigned long *flags) {
    (void)file;
    *flags = rc_root_path() ? 0 : H5FD_FEAT_POSIX_COMPAT_HANDLE;
    return 0;
}

/* A flush of one dataset does not move the end that the file states, as h5clear would. HDF5 itself
 * minds the mark of a writer only under a driver that can lock. */
static haddr_t get_allocated(const H5FD_t *file, H5FD_mem_t type) {
    (void)type;
    const input_file *in = (const input_file *)file;
    return in->is_unclosed ? in->file.version.size : in->allocated;
}

static herr_t set_allocated(H5FD_t *file, H5FD_mem_t type, haddr_t address) {
    (void)type;
    ((input_file *)file)->allocated = address;
    return 0;
}

static haddr_t get_end(const H5FD_t *file, H5FD_mem_t type) {
    (void)type;
    return ((const input_file *)file)->file.version.size;
}

static herr_t get_handle(H5FD_t *file, hid_t access, void **handle) {
    (void)access;
    *handle = &((input_file *)file)->fd;
    return 0;
}

static bool read_checked(const input_file *in, haddr_t address, size_t size, void *out) {
    rc_error error;
    const char *fault = rc_file_read(in->file.path, in->fd, out, size, (int64_t)address);
    if (rc_file_check(&in->file, in->fd, &error) &&
        (!fault || rc_fail(&error, RC_ERROR_DATA, "%s cannot be read: %s", in->file.path, fault)))
        return true;
    rc_access_log_add_fault(&error);
    H5Epush2(H5E_DEFAULT, __FILE__, __func__, __LINE__, H5E_ERR_CLS, H5E_IO, H5E_READERROR, "%s",
             error.message);
    return false;
}

/* The block that holds these bytes; or the one to replace, emptied. */
static read_block *find_block(input_file *in, haddr_t address, size_t size) {
    read_block *oldest = in->blocks;
    for (read_block *b = in->blocks; b < in->blocks + BLOCKS; b++) {
        if (address >= b->start && address + size <= b->start + b->size)
            return b;
        oldest = b->last_use < oldest->last_use ? b : oldest;
    }
    oldest->size = 0;
    return oldest;
}

static herr_t read_bytes(H5FD_t *file, H5FD_mem_t type, hid_t transfer, haddr_t address,
                         size_t size, void *out) {
    (void)type, (void)transfer;
    input_file *in = (input_file *)file;
    uint64_t end = in->file.version.size;
    if (address > end || size > end - address)
        return -1;
    if (size == 0 || size > BLOCK_BYTES / 2)
        return read_checked(in, address, size, out) ? 0 : -1;
    read_block *b = find_block(in, address, size);
    char *bytes = in->bytes + (b - in->blocks) * BLOCK_BYTES;
    if (b->size == 0) {
        b->start = address - address % (BLOCK_BYTES / 2);
        size_t length = end - b->start < BLOCK_BYTES ? end - b->start : BLOCK_BYTES;
        if (!read_checked(in, b->start, length, bytes))
            return -1;
        b->size = length;
    }
    b->last_use = ++in->uses;
    memcpy(out, bytes + (address - b->start), size);
    return 0;
}

static herr_t refuse_write(H5FD_t *file, H5FD_mem_t type, hid_t transfer, haddr_t address,
                           size_t size, const void *bytes) {
    (void)file, (void)type, (void)transfer, (void)address, (void)size, (void)bytes;
    return -1;
}

bool rc_read_driver_attach(hid_t access) {
    static const H5FD_class_t class = {
        RC_DRIVER("robocached reader", 510),
        .open = open_file,
        .close = close_file,
        .cmp = compare_files,
        .query = query,
        .get_eoa = get_allocated,
        .set_eoa = set_allocated,
        .get_eof = get_end,
        .get_handle = get_handle,
        .read = read_bytes,
        .write = refuse_write,
    };
    static hid_t id; /* once for the process, as HDF5 itself is */
    id = id > 0 ? id : H5FDregister(&class);
    return id > 0 && H5Pset_driver(access, id, NULL) >= 0;
}

bool rc_read_driver_open(const rc_file *file, hid_t access, hid_t *handle, rc_error *error) {
    if (!open_checked(file, &call.fd, error))
        return false;
    call.file = file;
    *handle = H5Fopen(file->path, H5F_ACC_RDONLY, access);
    if (call.file)
        close(call.fd);
    call.file = NULL;
    H5G_info_t root = {0};
    if (call.is_unclosed && (*handle < 0 || H5Gget_info(*handle, &root) < 0 || root.nlinks == 0)) {
        rc_hdf5_close(*handle);
        return rc_file_check(file, -1, error) && rc_file_fail_unflushed(file, error);
    }
    return *handle >= 0 ||
           (rc_file_check(file, -1, error) &&
            rc_fail(error, RC_ERROR_DATA, "%s is damaged (%s); restore it from a copy", file->path,
                    rc_hdf5_why().text));
}

const rc_read_driver_links *rc_read_driver_reset(void) {
    call.links.followed = false;
    call.links.refusal.status = RC_OK;
    return &call.links;
}

bool rc_read_driver_version(hid_t object, rc_file_version *version) {
    hid_t file = H5Iget_file_id(object);
    void *fd = NULL;
    if (H5Fget_vfd_handle(file, H5P_DEFAULT, &fd) >= 0)
        *version = ((const input_file *)((char *)fd - offsetof(input_file, fd)))->file.version;
    rc_hdf5_close(file);
    return fd != NULL;
}
