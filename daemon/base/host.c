#include "daemon/base/host.h"

#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A group is bound by those above it too. A container may see only the top, which is then its own.
 */
static size_t lowest_above(const char *root, const char *mount, char *group, const char *name,
                           size_t lowest) {
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        char path[2 * PATH_MAX], text[32];
        *end = '\0';
        snprintf(path, sizeof path, "%s/sys/fs/cgroup%s%s/%s", root, mount, group, name);
        FILE *file = fopen(path, "re");
        if (!file)
            continue;
        size_t limit = fgets(text, sizeof text, file) ? strtoull(text, NULL, 10) : 0;
        lowest = limit && limit < lowest ? limit : lowest; /* "max" reads as 0 */
        fclose(file);
    }
    return lowest;
}

size_t rc_host_memory_limit(const char *root) {
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *groups = fopen(line, "re");
    size_t lowest = SIZE_MAX;
    if (!groups)
        return lowest;
    while (fgets(line, sizeof line, groups)) {
        line[strcspn(line, "\n")] = '\0';
        char *version_1 = strstr(line, ":memory:");
        if (strncmp(line, "0::", 3) == 0)
            lowest = lowest_above(root, "", line + 3, "memory.max", lowest);
        else if (version_1)
            lowest = lowest_above(root, "/memory", version_1 + strlen(":memory:"),
                                  "memory.limit_in_bytes", lowest);
    }
    fclose(groups);
    return lowest;
}
