#include "daemon/files/writers.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

/* Devices are not compared, since some file systems have other numbers in this list. */
bool rc_file_is_locked(const rc_file *file) {
    FILE *locks = fopen("/proc/locks", "re");
    char line[256], inode[32];
    snprintf(inode, sizeof inode, ":%" PRIu64 " ", file->version.inode);
    bool found = false;
    while (locks && !found && fgets(line, sizeof line, locks))
        found = strstr(line, "FLOCK") && strstr(line, "WRITE") && strstr(line, inode);
    if (locks)
        fclose(locks);
    return found;
}

/* The link's own mode is that of the descriptor. Its target may be on a disk that hangs, so that is
 * not asked. */
static bool writes(int descriptors, const char *number, const rc_file *file) {
    struct stat link;
    struct statx target;
    return fstatat(descriptors, number, &link, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(link.st_mode) &&
           link.st_mode & S_IWUSR &&
           statx(descriptors, number, AT_STATX_DONT_SYNC, STATX_INO, &target) == 0 &&
           target.stx_ino == file->version.inode &&
           makedev(target.stx_dev_major, target.stx_dev_minor) == file->version.device;
}

static bool is_written_by(const char *process, const rc_file *file) {
    char path[sizeof "/proc//fd" + NAME_MAX];
    snprintf(path, sizeof path, "/proc/%s/fd", process);
    DIR *descriptors = opendir(path);
    bool found = false;
    for (const struct dirent *each; descriptors && !found && (each = readdir(descriptors));)
        found = writes(dirfd(descriptors), each->d_name, file);
    if (descriptors)
        closedir(descriptors);
    return found;
}

/* Another machine's writer shows only in what it writes. */
static bool may_be_written_elsewhere(const rc_file *file, int fd) {
    enum { QUIET_SECONDS = 120 };
    /* Then SMB2, CIFS, Ceph, FUSE, Lustre, GPFS and BeeGFS. */
    static const uint32_t shared[] = {NFS_SUPER_MAGIC, 0xfe534d42, 0xff534d42, 0x00c36400,
                                      0x65735546,      0x0bd00bd0, 0x47504653, 0x19830326};
    struct statfs system;
    if (file->version.modified_ns / 1000000000 + QUIET_SECONDS < time(NULL) ||
        fstatfs(fd, &system) != 0)
        return false;
    for (size_t i = 0; i < sizeof shared / sizeof *shared; i++)
        if ((uint32_t)system.f_type == shared[i])
            return true;
    return false;
}

bool rc_file_may_have_writer(const rc_file *file, int fd) {
    bool found = may_be_written_elsewhere(file, fd);
    DIR *processes = opendir("/proc");
    for (const struct dirent *each; processes && !found && (each = readdir(processes));)
        found = isdigit((unsigned char)*each->d_name) && is_written_by(each->d_name, file);
    if (processes)
        closedir(processes);
    return found;
}
