#include "daemon/base/atomic_file.h"

#include "daemon/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fail_writing(const char *path, rc_error *error) {
    return rc_fail(error, RC_ERROR_RESOURCE, "cannot write %s: %s", path, strerror(errno));
}

/* Whoever held the lock before may have renamed the file meanwhile. */
static bool is_still_there(const rc_atomic_file *file) {
    struct stat own, named;
    return fstat(file->fd, &own) == 0 && lstat(file->partial, &named) == 0 &&
           own.st_dev == named.st_dev && own.st_ino == named.st_ino;
}

bool rc_atomic_file_begin(rc_atomic_file *file, const char *path, rc_error *error) {
    const char *name = rc_last_part(path);
    *file = (rc_atomic_file){.path = path};
    errno = ENAMETOOLONG;
    if (snprintf(file->partial, sizeof file->partial, "%.*s.%s.partial", (int)(name - path), path,
                 name) >= (int)sizeof file->partial ||
        (file->fd = open(file->partial, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666)) < 0)
        return fail_writing(path, error);
    bool taken =
        (flock(file->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) || !is_still_there(file);
    bool ok = taken ? rc_fail(error, RC_ERROR_RESOURCE, "another robocached is writing %s", path)
                    : ftruncate(file->fd, 0) == 0 || fail_writing(path, error);
    if (!ok)
        close(file->fd);
    return ok;
}

static int move(const char *from, const char *to, bool replace) {
    if (!replace) {
        int result = renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE);
        /* Network file systems lack that flag. */
        if (result == 0 || (errno != EINVAL && errno != ENOSYS))
            return result;
        if (access(to, F_OK) == 0) {
            errno = EEXIST;
            return -1;
        }
    }
    return rename(from, to);
}

bool rc_atomic_file_finish(rc_atomic_file *file, bool replace, rc_error *error) {
    bool ok = fsync(file->fd) == 0 && move(file->partial, file->path, replace) == 0;
    if (ok)
        close(file->fd);
    else if (!fail_writing(file->path, error))
        rc_atomic_file_abandon(file);
    return ok;
}

void rc_atomic_file_abandon(rc_atomic_file *file) {
    unlink(file->partial);
    close(file->fd);
}

bool rc_atomic_file_append(rc_atomic_file *file, const void *bytes, size_t size, rc_error *error) {
    for (size_t done = 0; done < size;) {
        ssize_t wrote = write(file->fd, (const char *)bytes + done, size - done);
        if (wrote < 0 && errno != EINTR)
            return fail_writing(file->path, error);
        done += wrote > 0 ? (size_t)wrote : 0;
    }
    return true;
}

bool rc_output_write(const char *path, const void *bytes, size_t size, bool replace,
                     rc_error *error) {
    rc_atomic_file file;
    if (!rc_atomic_file_begin(&file, path, error))
        return false;
    if (rc_atomic_file_append(&file, bytes, size, error))
        return rc_atomic_file_finish(&file, replace, error);
    rc_atomic_file_abandon(&file);
    return false;
}

bool rc_make_parents(const char *path, rc_error *error) {
    char folder[PATH_MAX];
    for (const char *slash = *path ? strchr(path + 1, '/') : NULL; slash;
         slash = strchr(slash + 1, '/')) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        if (mkdir(folder, 0777) != 0 && errno != EEXIST && access(folder, F_OK) != 0)
            return fail_writing(folder, error);
    }
    return true;
}
