#include "kernels/host.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static char root[] = "/tmp/rc-host-XXXXXX";

static void set_up(void) {
    cr_assert(mkdtemp(root));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void tear_down(void) {
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

TestSuite(host, .init = set_up, .fini = tear_down);

static void put(const char *name, const char *text) {
    char path[256];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    cr_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

Test(host, the_lowest_limit_above_a_group_counts) {
    cr_assert_eq(rc_host_memory_limit(root), SIZE_MAX);
    put("proc/self/cgroup", "0::/job/step/task\n");
    put("sys/fs/cgroup/job/step/task/memory.max", "max\n");
    cr_assert_eq(rc_host_memory_limit(root), SIZE_MAX);
    put("sys/fs/cgroup/job/step/memory.max", "9000000000\n");
    put("sys/fs/cgroup/job/memory.max", "8000000000\n");
    put("sys/fs/cgroup/other/memory.max", "1000\n");
    cr_assert_eq(rc_host_memory_limit(root), 8000000000);
}

Test(host, a_container_of_version_1_sees_its_own_group_at_the_top) {
    put("proc/self/cgroup", "5:cpu:/a\n4:memory:/docker/abc\n0::/\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "4096\n");
    cr_assert_eq(rc_host_memory_limit(root), 4096);
}

Test(host, the_lowest_quota_above_a_group_counts_in_whole_cores) {
    cr_assert_eq(rc_host_cpu_quota(root), SIZE_MAX);
    put("proc/self/cgroup", "0::/pod/box\n");
    put("sys/fs/cgroup/pod/box/cpu.max", "max 100000\n");
    cr_assert_eq(rc_host_cpu_quota(root), SIZE_MAX);
    put("sys/fs/cgroup/pod/box/cpu.max", "800000 100000\n");
    cr_assert_eq(rc_host_cpu_quota(root), 8);
    put("sys/fs/cgroup/pod/cpu.max", "125000 50000\n");
    cr_assert_eq(rc_host_cpu_quota(root), 3);
    put("sys/fs/cgroup/cpu.max", "1000 100000\n");
    cr_assert_eq(rc_host_cpu_quota(root), 1);
}

Test(host, a_quota_of_version_1_is_found_among_other_controllers) {
    put("proc/self/cgroup", "6:cpuset:/other\n5:cpuacct,cpu:/pod/box\n0::/\n");
    const char *groups[][2] = {{"other", "100000\n"}, {"pod/box", "-1\n"}, {"pod", "400000\n"}};
    for (int i = 0; i < 3; i++) {
        char name[64];
        snprintf(name, sizeof name, "sys/fs/cgroup/cpu/%s/cpu.cfs_quota_us", groups[i][0]);
        put(name, groups[i][1]);
        snprintf(name, sizeof name, "sys/fs/cgroup/cpu/%s/cpu.cfs_period_us", groups[i][0]);
        put(name, "100000\n");
    }
    cr_assert_eq(rc_host_cpu_quota(root), 4);
}
