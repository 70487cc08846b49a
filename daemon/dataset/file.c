#include "daemon/dataset/file.h"

#include "daemon/dataset/root.h"

#include <errno.h>
#include <fts.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

void rc_file_error(const char *path, rc_error *error) {
    /* A shortage is no fault of the data, so `bad_episodes: skip` must not pass over it. */
    bool shortage = errno == EMFILE || errno == ENFILE || errno == ENOMEM;
    rc_error_set(error, shortage ? RC_ERROR_RESOURCE : RC_ERROR_DATA, "%s: %s", path,
                 rc_root_reason(errno));
}

static int64_t nanoseconds(struct timespec time) {
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static rc_file_version version_of(const struct stat *status) {
    return (rc_file_version){status->st_dev, status->st_ino, (uint64_t)status->st_size,
                             nanoseconds(status->st_mtim), nanoseconds(status->st_ctim)};
}

bool rc_file_stat(const char *path, rc_arena *arena, const rc_file **file, rc_error *error) {
    struct stat status;
    if (rc_root_stat(path, &status) != 0)
        return rc_file_fail(path, error);
    if (!S_ISREG(status.st_mode))
        return rc_fail(error, RC_ERROR_DATA, "%s is not a regular file", path);
    rc_file *made = rc_arena_array(arena, 1, sizeof *made);
    if (!made || !(made->path = rc_arena_format(arena, "%s", path)))
        return rc_fail_memory(error);
    made->version = version_of(&status);
    *file = made;
    return true;
}

uint64_t rc_file_hash(const rc_file *file, uint64_t seed) {
    rc_file_version lasting = file->version;
    lasting.device = 0; /* a new mount may change it */
    return XXH3_64bits_withSeed(&lasting, sizeof lasting, seed);
}

bool rc_file_open(const rc_file *file, int *fd, rc_error *error) {
    return (*fd = rc_root_open(file->path)) >= 0 || rc_file_fail(file->path, error);
}

bool rc_is_same_file(const char *a, const char *b) {
    struct stat x, y;
    return a && stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev &&
           x.st_ino == y.st_ino;
}

bool rc_file_check(const rc_file *file, int fd, rc_error *error) {
    struct stat status;
    if ((fd < 0 ? rc_root_stat(file->path, &status) : fstat(fd, &status)) != 0)
        return rc_file_fail(file->path, error);
    rc_file_version now = version_of(&status);
    if (memcmp(&now, &file->version, sizeof now) != 0)
        return rc_fail(error, RC_ERROR_DATA,
                       "%s has changed since it was indexed; open the loader again", file->path);
    return true;
}

const char *rc_file_read(int fd, void *out, size_t size, int64_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)out + done, size - done, offset + (int64_t)done);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return got ? strerror(errno) : "the file ends before them";
        done += (size_t)got;
    }
    return NULL;
}

static bool add_path(rc_arena *arena, rc_file_list *list, const char *path, rc_error *error) {
    return rc_names_add(&list->paths, rc_arena_format(arena, "%s", path), arena, error);
}

bool rc_has_hdf5_ending(const char *path) {
    const char *ending = strrchr(path, '.');
    return ending && (strcasecmp(ending, ".h5") == 0 || strcasecmp(ending, ".hdf5") == 0 ||
                      strcasecmp(ending, ".hdf") == 0);
}

/* Hidden entries are left out: they hold macOS's `._` companions, checkpoints and the trash. */
static bool add_below(rc_arena *arena, rc_file_list *list, const char *folder, bool hdf5,
                      rc_error *error) {
    FTS *walk = fts_open((char *const[]){(char *)folder, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return rc_file_fail(folder, error);
    bool ok = true;
    for (FTSENT *entry; ok && (entry = fts_read(walk));) {
        int kind = entry->fts_info;
        bool hidden = entry->fts_level > 0 && entry->fts_name[0] == '.';
        if (hidden || strcmp(entry->fts_name, "lost+found") == 0) {
            fts_set(walk, entry, FTS_SKIP);
        } else if (kind == FTS_DNR || kind == FTS_ERR) {
            errno = entry->fts_errno;
            ok = rc_file_fail(entry->fts_path, error);
        } else if (kind != FTS_D && kind != FTS_DP && kind != FTS_DC &&
                   rc_has_hdf5_ending(entry->fts_name) == hdf5) {
            ok = add_path(arena, list, entry->fts_path, error);
        }
    }
    fts_close(walk);
    return ok;
}

bool rc_files_other(const char *folder, rc_arena *arena, rc_names *paths, rc_error *error) {
    rc_file_list list = {0};
    bool ok = add_below(arena, &list, folder, false, error);
    rc_names_sort(*paths = list.paths);
    return ok;
}

static bool is_folder(const char *path) {
    struct stat status;
    return rc_root_stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static size_t folder_length(const char *path, size_t limit) {
    const char *slash = memrchr(path, '/', limit);
    return slash ? (size_t)(slash - path) + 1 : 0;
}

/* The start is the caller's folder, whose name is no pattern even if it holds a bracket. */
static bool add_matches(rc_arena *arena, rc_file_list *list, const char *start, const char *rest,
                        rc_error *error) {
    char *pattern = rc_arena_array(arena, 2 * strlen(start) + strlen(rest) + 1, 1);
    if (!pattern)
        return rc_fail_memory(error);
    char *end = pattern;
    for (const char *c = start; *c; *end++ = *c++)
        if (strchr("*?[\\", *c))
            *end++ = '\\';
    memcpy(end, rest, strlen(rest) + 1);

    glob_t matches = {0};
    bool ok = glob(pattern, GLOB_NOSORT, NULL, &matches) != GLOB_NOSPACE || rc_fail_memory(error);
    for (size_t i = 0; ok && i < matches.gl_pathc; i++) {
        const char *match = matches.gl_pathv[i];
        ok = is_folder(match) ? add_below(arena, list, match, true, error)
                              : add_path(arena, list, match, error);
    }
    globfree(&matches);
    list->root_length = strlen(start) + folder_length(rest, strcspn(rest, "*?["));
    return ok;
}

bool rc_files_find(const char *base_dir, const char *pattern, rc_arena *arena, rc_file_list *list,
                   rc_error *error) {
    *list = (rc_file_list){0};
    const char *home = getenv("HOME");
    if (home && strncmp(pattern, "~/", 2) == 0) {
        base_dir = home;
        pattern += 2;
    }
    const char *start = pattern[0] == '/' ? "" : rc_arena_format(arena, "%s/", base_dir);
    char *path = start ? rc_arena_format(arena, "%s%s", start, pattern) : NULL;
    if (!path)
        return rc_fail_memory(error);
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        path[--length] = '\0';

    struct stat status;
    bool ok;
    if (rc_root_stat(path, &status) != 0) {
        if (!strpbrk(pattern, "*?["))
            return rc_file_fail(path, error);
        if (strstr(pattern, "**"))
            return rc_fail(error, RC_ERROR_DATA,
                           "%s: '**' is not supported; name the folder, which is searched to any "
                           "depth",
                           path);
        ok = add_matches(arena, list, start, pattern, error);
    } else if (S_ISDIR(status.st_mode)) {
        list->root_length = length > 1 ? length + 1 : length;
        list->is_folder = true;
        ok = add_below(arena, list, path, true, error);
    } else {
        list->root_length = folder_length(path, length);
        list->named = true;
        ok = add_path(arena, list, path, error);
    }
    if (ok && list->paths.count == 0)
        return rc_fail(error, RC_ERROR_DATA, "%s: found no HDF5 file (.h5, .hdf5 or .hdf)", path);
    if (ok)
        rc_names_sort(list->paths);
    return ok;
}
