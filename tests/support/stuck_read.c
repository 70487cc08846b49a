/* Preloaded, it stands in for a disk that hangs. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) ssize_t pread64(int fd, void *to, size_t size, off64_t at) {
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) < 0 || !strstr(path, "stuck.h5"))
        return syscall(SYS_pread64, fd, to, size, at);
    dprintf(STDERR_FILENO, "a read is stuck\n");
    for (;;)
        pause();
}
