/* Preloaded into a daemon. A read of "stuck.h5" never returns, as on a disk that hangs. Where the
 * file NAME.touch exists, NAME's times change during each read, as if a writer were at work. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) ssize_t pread64(int fd, void *to, size_t size, off64_t at) {
    char link[32], path[PATH_MAX] = "", mark[PATH_MAX + sizeof ".touch"];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, "stuck.h5")) {
        dprintf(STDERR_FILENO, "a read is stuck\n");
        for (;;)
            pause();
    }
    snprintf(mark, sizeof mark, "%s.touch", path);
    if (access(mark, F_OK) == 0)
        utimensat(AT_FDCWD, path, NULL, 0);
    return syscall(SYS_pread64, fd, to, size, at);
}
