#include "daemon/dataset/outlet.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if H5_VERSION_GE(1, 13, 2)
#include <H5FDdevelop.h>
#endif

enum { WRITE_BEHIND_BYTES = 16 << 20 };

typedef struct open_outlet {
    H5FD_t base;
    rc_outlet *outlet;
} open_outlet;

static rc_outlet *outlet_of(const H5FD_t *file) {
    return ((const open_outlet *)file)->outlet;
}

static void keep_failure(rc_outlet *outlet) {
    atomic_compare_exchange_strong(&outlet->failure, &(int){0}, errno);
}

void rc_outlet_write(rc_outlet *outlet, rc_span bytes, int64_t address) {
    for (size_t done = 0; done < bytes.size && !outlet->failure;) {
        ssize_t wrote =
            pwrite(outlet->fd, bytes.data + done, bytes.size - done, address + (int64_t)done);
        if (wrote < 0 && errno != EINTR)
            keep_failure(outlet);
        done += wrote > 0 ? (size_t)wrote : 0;
    }
    /* The disk works meanwhile, so that little is left to wait for at the end. */
    uint64_t before = atomic_fetch_add(&outlet->written, bytes.size);
    if (before / WRITE_BEHIND_BYTES != (before + bytes.size) / WRITE_BEHIND_BYTES)
        sync_file_range(outlet->fd, 0, address, SYNC_FILE_RANGE_WRITE);
}

static H5FD_t *open_file(const char *name, unsigned flags, hid_t access, haddr_t largest) {
    (void)name, (void)flags, (void)largest;
    open_outlet *file = calloc(1, sizeof *file);
    if (file)
        file->outlet = *(rc_outlet *const *)H5Pget_driver_info(access);
    return (H5FD_t *)file;
}

static herr_t close_file(H5FD_t *file) {
    free(file);
    return 0;
}

static int compare_files(const H5FD_t *a, const H5FD_t *b) {
    return outlet_of(a)->fd - outlet_of(b)->fd;
}

static herr_t query(const H5FD_t *file, unsigned long *flags) {
    (void)file;
    *flags = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_ACCUMULATE_METADATA | H5FD_FEAT_DATA_SIEVE |
             H5FD_FEAT_AGGREGATE_SMALLDATA | H5FD_FEAT_DEFAULT_VFD_COMPATIBLE;
    return 0;
}

static haddr_t get_allocated(const H5FD_t *file, H5FD_mem_t type) {
    (void)type;
    return outlet_of(file)->allocated;
}

static herr_t set_allocated(H5FD_t *file, H5FD_mem_t type, haddr_t address) {
    (void)type;
    outlet_of(file)->allocated = address;
    return 0;
}

static haddr_t get_end(const H5FD_t *file, H5FD_mem_t type) {
    (void)type;
    return outlet_of(file)->end;
}

/* What lies beyond the end reads as zeros. */
static herr_t read_bytes(H5FD_t *file, H5FD_mem_t type, hid_t transfer, haddr_t address,
                         size_t size, void *out) {
    (void)type, (void)transfer;
    rc_outlet *outlet = outlet_of(file);
    memset(out, 0, size);
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(outlet->fd, (char *)out + done, size - done, (off_t)(address + done));
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            keep_failure(outlet);
        done += got > 0 ? (size_t)got : size;
    }
    return 0;
}

static herr_t write_bytes(H5FD_t *file, H5FD_mem_t type, hid_t transfer, haddr_t address,
                          size_t size, const void *bytes) {
    (void)type, (void)transfer;
    rc_outlet *outlet = outlet_of(file);
    if (bytes == outlet->held_back.data && size == outlet->held_back.size)
        outlet->address = (int64_t)address;
    else
        rc_outlet_write(outlet, (rc_span){bytes, size}, (int64_t)address);
    outlet->end = address + size > outlet->end ? address + size : outlet->end;
    return 0;
}

static herr_t truncate_file(H5FD_t *file, hid_t transfer, hbool_t closing) {
    (void)transfer, (void)closing;
    rc_outlet *outlet = outlet_of(file);
    if (ftruncate(outlet->fd, (off_t)outlet->allocated) != 0)
        keep_failure(outlet);
    outlet->end = outlet->allocated;
    return 0;
}

bool rc_outlet_attach(rc_outlet *outlet, hid_t access) {
    static const H5FD_class_t class = {
        RC_DRIVER("robocached writer", 511),
        .fapl_size = sizeof(rc_outlet *),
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
    static hid_t driver; /* once for the process, as HDF5 itself is */
    driver = driver > 0 ? driver : H5FDregister(&class);
    return driver > 0 && H5Pset_driver(access, driver, &outlet) >= 0;
}
