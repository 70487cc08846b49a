#include "daemon/files/file.h"

#include "daemon/base/file_calls.h"
#include "daemon/files/root.h"
#include "daemon/files/watch.h"

#include <string.h>
#include <unistd.h>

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
