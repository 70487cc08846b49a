/* Preloaded into a daemon. A read of "stuck.h5" never returns, as on a disk that hangs. Beside any
 * file or folder NAME, these files change the calls on it:
 *
 *   NAME.touch  its times change during each read, as if a writer were at work
 *   NAME.slow   each read takes a fifth of a second
 *   NAME.CALL   for open, stat, fstat, read or readdir: that call waits while this file is locked
 */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

typedef struct name {
    char text[PATH_MAX];
} name;

static name name_of(int fd) {
    char link[32];
    name path = {""};
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path.text, sizeof path.text - 1) > 0 ? path : (name){""};
}

/* Whether PATH.ENDING exists, once nobody has locked it. */
static bool pass(const char *path, const char *ending) {
    char mark[PATH_MAX + 16];
    snprintf(mark, sizeof mark, "%s.%s", path, ending);
    int before = errno, fd = openat(AT_FDCWD, mark, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        flock(fd, LOCK_SH);
        close(fd);
    }
    errno = before;
    return fd >= 0;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
EXPORTED ssize_t pread64(int fd, void *to, size_t size, off64_t at) {
    name path = name_of(fd);
    if (strstr(path.text, "stuck.h5")) {
        dprintf(STDERR_FILENO, "a read is stuck\n");
        for (;;)
            pause();
    }
    pass(path.text, "read");
    if (pass(path.text, "slow"))
        usleep(200000);
    if (pass(path.text, "touch"))
        utimensat(AT_FDCWD, path.text, NULL, 0);
    return syscall(SYS_pread64, fd, to, size, at);
}

EXPORTED int open64(const char *path, int flags, ...) {
    va_list more;
    va_start(more, flags);
    int mode = flags & O_CREAT ? va_arg(more, int) : 0;
    va_end(more);
    pass(path, "open");
    return openat(AT_FDCWD, path, flags, mode);
}

EXPORTED int stat64(const char *path, struct stat64 *status) {
    pass(path, "stat");
    return fstatat64(AT_FDCWD, path, status, 0);
}

EXPORTED int fstat64(int fd, struct stat64 *status) {
    pass(name_of(fd).text, "fstat");
    return fstatat64(fd, "", status, AT_EMPTY_PATH);
}

EXPORTED struct dirent64 *readdir64(DIR *folder) {
    struct dirent64 *(*next)(DIR *);
    *(void **)&next = dlsym(RTLD_NEXT, "readdir64");
    pass(name_of(dirfd(folder)).text, "readdir");
    return next(folder);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
