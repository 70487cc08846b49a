#include "daemon/containers/hdf5/writing/write_driver.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if H5_VERSION_GE(1, 13, 2)
#include <H5FDdevelop.h>
#endif

enum { WRITE_BEHIND_BYTES = 16 << 20 };

typedef struct written_file {
    H5FD_t base;
    rc_write_driver *driver;
} written_file;

static rc_write_driver *driver_of(const H5FD_t *file) {
    return ((const written_file *)file)->driver;
}

static void keep_failure(rc_write_driver *driver) {
    atomic_compare_exchange_strong(&driver->failure, &(int){0}, errno);
}

void rc_write_driver_write(rc_write_driver *driver, rc_span bytes, int64_t address) {
    for (size_t done = 0; done < bytes.size && !driver->failure;) {
        ssize_t wrote =
            pwrite(driver->fd, bytes.data + done, bytes.size - done, address + (int64_t)done);
        if (wrote < 0 && errno != EINTR)
            keep_failure(driver);
        done += wrote > 0 ? (size_t)wrote : 0;
    }
    /* The disk works meanwhile, so that little is left to wait for at the end. */
    uint64_t before = atomic_fetch_add(&driver->written, bytes.size);
    if (before / WRITE_BEHIND_BYTES != (before + bytes.size) / WRITE_BEHIND_BYTES)
        sync_file_range(driver->fd, 0, address, SYNC_FILE_RANGE_WRITE);
}

static H5FD_t *open_file(const char *name, unsigned flags, hid_t access, haddr_t largest) {
    (void)name, (void)flags, (void)largest;
    written_file *file = calloc(1, sizeof *file);
    if (file)
        file->driver = *(rc_write_driver *const *)H5Pget_driver_info(access);
    return (H5FD_t *)file;
}

static herr_t close_file(H5FD_t *file) {
    free(file);
    return 0;
}

static int compare_files(const H5FD_t *a, const H5FD_t *b) {
    return driver_of(a)->fd - driver_of(b)->fd;
}

static herr_t query(const H5FD_t *file, unsigned long *flags) {
    (void)file;
    *flags = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_ACCUMULATE_METADATA | H5FD_FEAT_DATA_SIEVE |
             H5FD_FEAT_AGGREGATE_SMALLDATA | H5FD_FEAT_DEFAULT_VFD_COMPATIBLE;
    return 0;
}

static haddr_t get_allocated(const H5FD_t *file, H5FD_mem_t type) {
    (void)type;
    return driver_of(file)->allocated;
}

static herr_t set_allocated(H5FD_t *file, H5FD_mem_t type, haddr_t address) {
    (void)type;
    driver_of(file)->allocated = address;
    return 0;
}

static haddr_t get_end(const H5FD_t *file, H5FD_mem_t type) {
    (void)type;
    return driver_of(file)->end;
}

/* What lies beyond the end reads as zeros. */
static herr_t read_bytes(H5FD_t *file, H5FD_mem_t type, hid_t transfer, haddr_t address,
                         size_t size, void *out) {
    (void)type, (void)transfer;
    rc_write_driver *driver = driver_of(file);
    memset(out, 0, size);
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(driver->fd, (char *)out + done, size - done, (off_t)(address + done));
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            keep_failure(driver);
        done += got > 0 ? (size_t)got : size;
    }
    return 0;
}

static herr_t write_bytes(H5FD_t *file, H5FD_mem_t type, hid_t transfer, haddr_t address,
                          size_t size, const void *bytes) {
    (void)type, (void)transfer;
    rc_write_driver *driver = driver_of(file);
    if (bytes == driver->held_back.data && size == driver->held_back.size)
        driver->address = (int64_t)address;
    else
        rc_write_driver_write(driver, (rc_span){bytes, size}, (int64_t)address);
    driver->end = address + size > driver->end ? address + size : driver->end;
    return 0;
}

static herr_t truncate_file(H5FD_t *file, hid_t transfer, hbool_t closing) {
    (void)transfer, (void)closing;
    rc_write_driver *driver = driver_of(file);
    if (ftruncate(driver->fd, (off_t)driver->allocated) != 0)
        keep_failure(driver);
    driver->end = driver->allocated;
    return 0;
}

bool rc_write_driver_attach(rc_write_driver *driver, hid_t access) {
    static const H5FD_class_t class = {
        RC_DRIVER("robocached writer", 511),
        .fapl_size = sizeof(rc_write_driver *),
        .open = open_file,
        .close = close_file,
        .cmp = compare_files,
        .query = query,
        .get_eoa = get_allocated,
        .set_eoa = set_allocated,
        .get_eof = get_end,
        .read = read_bytes,
        .write = write_bytes,
        .truncate = truncate_file,
    };
    static hid_t id; /* once for the process, as HDF5 itself is */
    id = id > 0 ? id : H5FDregister(&class);
    return id > 0 && H5Pset_driver(access, id, &driver) >= 0;
}
