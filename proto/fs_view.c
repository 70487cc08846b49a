#include "proto/fs_view.h"

#include "proto/environment.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static uint64_t mix(uint64_t hash, uint64_t number) {
    return XXH3_64bits_withSeed(&number, sizeof number, hash);
}

uint64_t rc_fs_view_hash_path(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return 0;
    return mix(mix(access(path, R_OK) == 0, status.st_dev), status.st_ino);
}

/* Not the table of mounts: an automounter changes it all day, and for everyone alike. The lowest
 * bit says that nothing was unknown. */
static uint64_t hash_mounts(void) {
    uint64_t mounts = rc_fs_view_hash_path("/proc/self/ns/mnt");
    uint64_t hash = mix(mounts, rc_fs_view_hash_path("/proc/self/ns/user"));
    hash = mix(mix(mix(hash, rc_fs_view_hash_path("/")), geteuid()), getegid());
    gid_t *groups = malloc(NGROUPS_MAX * sizeof *groups);
    int count = groups ? getgroups(NGROUPS_MAX, groups) : -1;
    /* The kernel keeps them sorted. Some logins list the primary group again. */
    for (int i = 0; i < count; i++)
        hash = groups[i] == getegid() ? hash : mix(hash, groups[i]);
    free(groups);
    return hash << 1 | (mounts && count >= 0);
}

bool rc_fs_view_shares_mounts(rc_fs_view a, rc_fs_view b) {
    return a.mounts == b.mounts && a.mounts & 1;
}

rc_fs_view rc_fs_view_own(void) {
    static const char *const names[] = {"HDF5_EXT_PREFIX", "HDF5_VDS_PREFIX"};
    rc_fs_view view = {.mounts = hash_mounts()};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = rc_getenv(names[i], "");
        view.prefixes = XXH3_64bits_withSeed(value, strlen(value) + 1, view.prefixes);
    }
    return view;
}

void rc_fs_view_text(rc_fs_view view, char text[RC_FS_VIEW_TEXT_SIZE]) {
    snprintf(text, RC_FS_VIEW_TEXT_SIZE, "%016" PRIx64 "%016" PRIx64, view.mounts, view.prefixes);
}

uint32_t rc_fs_view_tag(rc_fs_view view) {
    return (uint32_t)XXH3_64bits_withSeed(RC_VERSION, sizeof RC_VERSION,
                                          mix(view.mounts, view.prefixes));
}
