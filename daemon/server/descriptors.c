#include "daemon/server/descriptors.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>
#include <unistd.h>

enum { WANTED = 65536, TABLE_ENTRIES = 1024 };

void rc_descriptors_reserve(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < WANTED) {
        limit.rlim_cur = limit.rlim_max < WANTED ? limit.rlim_max : WANTED;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    /* Once there are threads, each doubling of the kernel's table stalls an open for some 20 ms. */
    int last = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, TABLE_ENTRIES - 1);
    if (last >= 0)
        close(last);
}

/* From the top, since the lowest numbers are taken first. */
bool rc_descriptors_check(unsigned count, rc_error *error) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    int most = limit.rlim_cur < INT_MAX ? (int)limit.rlim_cur : INT_MAX;
    for (int fd = most - 1; fd >= 0 && count > 0; fd--)
        count -= fcntl(fd, F_GETFD) < 0;
    return count == 0 || rc_fail(error, RC_ERROR_RESOURCE,
                                 "the daemon is out of descriptors; raise ulimit -n from %d", most);
}
