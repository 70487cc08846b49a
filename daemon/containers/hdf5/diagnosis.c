#include "daemon/containers/hdf5/diagnosis.h"

#include "daemon/base/file_calls.h"
#include "daemon/files/writers.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { HEAD_BYTES = 64, SMALLEST_USER_BLOCK = 512 };

#define MAGIC(bytes) bytes, sizeof(bytes) - 1
static const struct stranger {
    const char *magic;
    size_t length;
    const char *advice;
} strangers[] = {
    {MAGIC("version https://git-lfs"), "is a Git LFS pointer; fetch the data with `git lfs pull`"},
    {MAGIC("/annex/objects/"), "is a git-annex pointer; fetch the data with `git annex get`"},
    {MAGIC("PK\3\4"), "is not an HDF5 file but a zip archive; unpack it"},
    {MAGIC("\x1f\x8b"), "is not an HDF5 file but a gzip archive; unpack it"},
    {MAGIC("<!DOCTYPE"), "is not an HDF5 file but a web page; download it again"},
    {MAGIC("<html"), "is not an HDF5 file but a web page; download it again"},
    {MAGIC("\x0e\x03\x13\x01"), "is not an HDF5 file but HDF4; convert it with h4toh5"},
    {MAGIC("\x89HDF"), "is damaged: its signature has changed, as in a transfer as text; copy it "
                       "again as binary"},
};

/* The superblock's place, with `head` holding it; otherwise -1. */
static int64_t find_superblock(int fd, uint8_t head[HEAD_BYTES]) {
    for (int64_t at = 0;; at = at ? 2 * at : SMALLEST_USER_BLOCK) {
        memset(head, 0, HEAD_BYTES);
        if (pread(fd, head, HEAD_BYTES, at) < 8)
            return -1;
        if (memcmp(head, "\x89HDF\r\n\x1a\n", 8) == 0)
            return at;
    }
}

bool rc_file_is_hdf5(const char *path) {
    uint8_t head[HEAD_BYTES];
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool found = fd >= 0 && find_superblock(fd, head) >= 0;
    if (fd >= 0)
        close(fd);
    return found;
}

static const char *name_stranger(int fd) {
    char head[HEAD_BYTES] = "";
    if (pread(fd, head, sizeof head, 0) == 0)
        return "is empty; record or copy it again";
    for (size_t i = 0; i < sizeof strangers / sizeof *strangers; i++)
        if (memcmp(head, strangers[i].magic, strangers[i].length) == 0)
            return strangers[i].advice;
    return "is not an HDF5 file; name only files that h5py can open";
}

/* The writer may die and leave the file as it is, so nothing saved may remember this. */
static bool fail_busy(const rc_file *file, const char *why, rc_error *error) {
    rc_file_count_transient_fault();
    return rc_fail(error, RC_ERROR_DATA, "%s %s; wait until that has closed it", file->path, why);
}

static const char locked[] = "is open for writing in another program";

/* The fields are those of the HDF5 file format specification, section II.A. */
static bool check_superblock(const rc_file *file, int fd, const uint8_t *head, int64_t base,
                             bool *is_unclosed, rc_error *error) {
    /* HDF5 sets so much aside as it makes a file, and moves the end when it first flushes. */
    enum { WRITING = 1, SWMR_WRITING = 4, END_OF_A_NEW_FILE = 2048 };
    int version = head[8], width = head[version < 2 ? 13 : 9], flags = head[version < 2 ? 20 : 11];
    int end_at = (version == 0 ? 24 : version == 1 ? 28 : 12) + 2 * width;
    uint64_t end = 0;
    if (width <= 8)
        memcpy(&end, head + end_at, (size_t)width);
    /* HDF5 1.6 left other bits set beside WRITING in files that it had closed. */
    *is_unclosed = version < 3 ? flags == WRITING : flags & (WRITING | SWMR_WRITING);
    if (*is_unclosed && rc_file_is_locked(file))
        return fail_busy(file, locked, error);
    if (*is_unclosed && rc_file_may_have_writer(file, fd))
        return fail_busy(file,
                         flags & SWMR_WRITING ? "is not closed: its SWMR writer is still at work"
                                              : "is not closed: its writer is still at work",
                         error);
    if (flags == WRITING && end == (uint64_t)base + END_OF_A_NEW_FILE)
        return rc_file_fail_unflushed(file, error);
    if (end > file->version.size || file->version.size < HEAD_BYTES)
        return rc_fail(error, RC_ERROR_DATA,
                       "%s is cut short: it has %" PRIu64 " of its %" PRIu64
                       " bytes; copy or download it again",
                       file->path, file->version.size, end > HEAD_BYTES ? end : HEAD_BYTES);
    return true;
}

bool rc_file_diagnose(const rc_file *file, int fd, bool *is_unclosed, rc_error *error) {
    RC_FILE_CALL(file->path);
    uint8_t head[HEAD_BYTES];
    errno = 0;
    int64_t base = find_superblock(fd, head);
    if (base >= 0)
        return check_superblock(file, fd, head, base, is_unclosed, error);
    if (errno)
        return rc_file_fail(file->path, error);
    return rc_file_is_locked(file)
               ? fail_busy(file, locked, error)
               : rc_fail(error, RC_ERROR_DATA, "%s %s", file->path, name_stranger(fd));
}
