#include "kernels/host.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A number in one of a group's files. */
typedef struct setting {
    const char *file;
    int word;
} setting;

/* Where one version of control groups keeps a limit. */
typedef struct limit {
    const char *controller; /* empty for version 2 */
    setting amount, period; /* the second has no file, unless the first is divided by it */
} limit;

/* 0 for "max", -1 and a file that is missing. */
static size_t read_setting(const char *folder, setting wanted) {
    char path[3 * PATH_MAX], words[2][32] = {"", ""};
    snprintf(path, sizeof path, "%s/%s", folder, wanted.file);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    bool has_word = fscanf(file, "%31s %31s", words[0], words[1]) > wanted.word;
    fclose(file);
    long long number = has_word ? strtoll(words[wanted.word], NULL, 10) : 0;
    return number > 0 ? (size_t)number : 0;
}

/* A group is bound by those above it too. A container may see only the top, which is then its own.
 */
static size_t lowest_above(const char *root, char *group, const limit *kind, size_t lowest) {
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        char folder[2 * PATH_MAX];
        *end = '\0';
        snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, kind->controller, group);
        size_t amount = read_setting(folder, kind->amount);
        size_t period = kind->period.file ? read_setting(folder, kind->period) : 1;
        size_t own = amount && period ? (amount - 1) / period + 1 : SIZE_MAX;
        lowest = own < lowest ? own : lowest;
    }
    return lowest;
}

/* Each line is NUMBER:CONTROLLER,CONTROLLER:GROUP. */
static size_t lowest_of_all(const char *root, const limit versions[2]) {
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *groups = fopen(line, "re");
    size_t lowest = SIZE_MAX;
    if (!groups)
        return lowest;
    while (fgets(line, sizeof line, groups)) {
        line[strcspn(line, "\n")] = '\0';
        char *group = line;
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        for (const char *name; group && (name = strsep(&controllers, ","));)
            if (strcmp(name, versions[!*name].controller) == 0)
                lowest = lowest_above(root, group, &versions[!*name], lowest);
    }
    fclose(groups);
    return lowest;
}

size_t rc_host_memory_limit(const char *root) {
    static const limit versions[] = {{"memory", .amount = {"memory.limit_in_bytes", 0}},
                                     {"", .amount = {"memory.max", 0}}};
    return lowest_of_all(root, versions);
}

size_t rc_host_cpu_quota(const char *root) {
    static const limit versions[] = {{"cpu", {"cpu.cfs_quota_us", 0}, {"cpu.cfs_period_us", 0}},
                                     {"", {"cpu.max", 0}, {"cpu.max", 1}}};
    return lowest_of_all(root, versions);
}
