#include "daemon/files/file.h"

#include "daemon/base/file_calls.h"
#include "daemon/files/root.h"
#include "daemon/files/watch.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

static atomic_uint transient_faults;

unsigned rc_file_transient_faults(void) {
    return transient_faults;
}

void rc_file_count_transient_fault(void) {
    transient_faults++;
}

void rc_file_error(const char *path, rc_error *error) {
    transient_faults += errno != ENOENT && errno != ENOTDIR && errno != RC_OUTSIDE_ROOT;
    /* A shortage is no fault of the data, so `bad_episodes: skip` must not pass over it. */
    bool shortage = errno == EMFILE || errno == ENFILE || errno == ENOMEM;
    rc_error_set(error, shortage ? RC_ERROR_RESOURCE : RC_ERROR_DATA, "%s: %s", path,
                 rc_root_reason(errno));
}

bool rc_file_read_version(rc_file *file, rc_error *error) {
    struct stat status;
    file->version = (rc_file_version){0};
    if (rc_root_stat(file->path, &status) != 0)
        return rc_file_fail(file->path, error);
    if (!S_ISREG(status.st_mode))
        return rc_fail(error, RC_ERROR_DATA, "%s is not a regular file", file->path);
    file->version = rc_watch_add(file->path, &status);
    return true;
}

bool rc_file_stat(const char *path, rc_arena *arena, const rc_file **file, rc_error *error) {
    rc_file *made = rc_arena_array(arena, 1, sizeof *made);
    if (!made || !(made->path = rc_arena_format(arena, "%s", path)))
        return rc_fail_memory(error);
    if (!rc_file_read_version(made, error))
        return false;
    *file = made;
    return true;
}

uint64_t rc_file_hash(const rc_file *file, uint64_t seed) {
    rc_file_version lasting = file->version;
    lasting.device = 0; /* a new mount may change it */
    return XXH3_64bits_withSeed(&lasting, sizeof lasting, seed);
}

bool rc_file_open(const rc_file *file, int *fd, rc_error *error) {
    if ((*fd = rc_root_open(file->path)) < 0)
        return rc_file_fail(file->path, error);
    if (rc_file_check(file, *fd, error))
        return true;
    close(*fd);
    *fd = -1;
    return false;
}

bool rc_is_same_file(const char *a, const char *b) {
    struct stat x, y;
    return a && stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev &&
           x.st_ino == y.st_ino;
}

bool rc_file_check(const rc_file *file, int fd, rc_error *error) {
    RC_FILE_CALL(file->path);
    struct stat status;
    if ((fd < 0 ? rc_root_stat(file->path, &status) : fstat(fd, &status)) != 0)
        return rc_file_fail(file->path, error);
    rc_file_version now = rc_version_of_status(&status);
    if (now.changed_ns != file->version.changed_ns)
        now = rc_watch_version(&status);
    return memcmp(&now, &file->version, sizeof now) == 0 || rc_file_fail_changed(file, error);
}

const char *rc_file_read(const char *path, int fd, void *out, size_t size, int64_t offset) {
    enum { MOST_AT_ONCE = 16 << 20 }; /* or a long read of a slow disk would seem to hang */
    for (size_t done = 0; done < size;) {
        RC_FILE_CALL(path);
        size_t part = size - done < MOST_AT_ONCE ? size - done : MOST_AT_ONCE;
        ssize_t got = pread(fd, (char *)out + done, part, offset + (int64_t)done);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            transient_faults++;
        if (got <= 0)
            return got ? strerror(errno) : "the file ends before them";
        done += (size_t)got;
    }
    return NULL;
}
