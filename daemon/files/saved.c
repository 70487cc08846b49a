/* An entry is a line with the format's version and a checksum of its key and bytes, then those
 * bytes. It appears whole, by a rename, so reading needs no lock. Its time is that of its last use.
 */
#include "daemon/files/saved.h"

#include "daemon/base/arena.h"
#include "daemon/base/atomic_file.h"
#include "daemon/base/file_calls.h"
#include "daemon/base/log.h"
#include "daemon/base/text.h"
#include "daemon/files/io.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum { FORMAT_VERSION = 1, KEY_DIGITS = 32, LOCK_PAUSE_US = 20000 };

/* After this a run does the work itself, since the one that it waits for may have been stopped. */
enum { LONGEST_WAIT_SECONDS = 600 };

/* For each kind. An entry's lock is a file too. */
enum { MOST_FILES = 512 };
static const int64_t most_bytes = INT64_C(4) << 30;

typedef struct entry_header {
    char text[64];
} entry_header;

static entry_header header_of(const rc_saved *saved, const void *bytes, size_t size) {
    entry_header line;
    snprintf(line.text, sizeof line.text, "robocached saved %d %016" PRIx64 "\n", FORMAT_VERSION,
             (uint64_t)XXH3_64bits_withSeed(bytes, size, saved->key.low ^ saved->key.high));
    return line;
}

bool rc_saved_path(const char *kind, const char *name, char path[PATH_MAX]) {
    static const char *const roots[][2] = {
        {"RC_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/robocached"}, {"HOME", "/.cache/robocached"}};
    for (size_t i = 0; i < sizeof roots / sizeof *roots; i++) {
        const char *root = getenv(roots[i][0]);
        if (root && *root)
            return snprintf(path, PATH_MAX, "%s%s/%s/%s", root, roots[i][1], kind, name) < PATH_MAX;
    }
    return false;
}

static bool find_path(rc_saved *saved) {
    char name[KEY_DIGITS + 1];
    snprintf(name, sizeof name, "%016" PRIx64 "%016" PRIx64, saved->key.high, saved->key.low);
    return rc_saved_path(saved->kind, name, saved->path);
}

void rc_saved_log_unreadable(const char *kind) {
    rc_log("the cache folder's entry for the %s is damaged or of another version; making it again",
           kind);
}

static bool load(const rc_saved *saved) {
    int fd = open(saved->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    if (fd < 0)
        return false;
    struct stat status;
    size_t head = strlen(header_of(saved, "", 0).text);
    size_t size =
        fstat(fd, &status) == 0 && status.st_size <= most_bytes ? (size_t)status.st_size : 0;
    uint8_t *entry = size > head ? malloc(size) : NULL;
    bool is_intact = entry && !rc_file_read(saved->path, fd, entry, size, 0) &&
                     memcmp(entry, header_of(saved, entry + head, size - head).text, head) == 0;
    if (!is_intact)
        rc_saved_log_unreadable(saved->kind);
    bool found = is_intact && saved->read(saved->context, entry + head, size - head);
    if (found)
        futimens(fd, NULL);
    free(entry);
    close(fd);
    return found;
}

/* Entries hold the names of files, their task texts and their stamps, so they are private. */
void rc_saved_make_folder(const char *path) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", (int)(rc_last_part(path) - path - 1), path);
    if (rc_make_parents(folder, NULL))
        mkdir(folder, 0700);
}

static int open_lock(const rc_saved *saved) {
    char path[sizeof saved->path + sizeof ".lock"];
    rc_saved_make_folder(saved->path);
    snprintf(path, sizeof path, "%s.lock", saved->path);
    return open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
}

static void wait_for_other_run(void) {
    RC_FILE_CALL(NULL); /* this wait is not the file system's */
    usleep(LOCK_PAUSE_US);
}

bool rc_saved_open(rc_saved *saved, const atomic_bool *cancelled, rc_error *error) {
    saved->lock = -1;
    saved->found = false;
    if (!find_path(saved)) {
        saved->path[0] = '\0';
        return true;
    }
    RC_FILE_CALL(saved->path);
    struct stat before = {0}, after;
    stat(saved->path, &before);
    if ((saved->found = load(saved)))
        return true;
    saved->lock = open_lock(saved);
    double deadline = rc_seconds() + LONGEST_WAIT_SECONDS;
    while (saved->lock >= 0 && flock(saved->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           rc_seconds() < deadline) {
        if (*cancelled)
            return rc_fail(error, RC_INTERRUPTED, "the wait for the %s was cancelled", saved->kind);
        wait_for_other_run();
    }
    futimens(saved->lock, NULL);
    saved->found = stat(saved->path, &after) == 0 && after.st_ino != before.st_ino && load(saved);
    return true;
}

typedef struct saved_file {
    char name[KEY_DIGITS + sizeof "..partial"];
    int64_t size;
    double used;
} saved_file;

static int compare_newest_first(const void *a, const void *b) {
    double x = ((const saved_file *)a)->used, y = ((const saved_file *)b)->used;
    return (x < y) - (x > y);
}

/* An entry, its lock, or what a killed run has left of one. */
static bool is_ours(const char *name) {
    const char *key = name + (*name == '.'), *ending = key + strspn(key, "0123456789abcdef");
    return ending - key == KEY_DIGITS && (key == name ? !*ending || strcmp(ending, ".lock") == 0
                                                      : strcmp(ending, ".partial") == 0);
}

static void make_room(const rc_saved *saved, int64_t needed) {
    rc_arena arena = {0};
    const char *own = rc_last_part(saved->path);
    const char *path = rc_arena_format(&arena, "%.*s", (int)(own - saved->path), saved->path);
    DIR *folder = path ? opendir(path) : NULL;
    saved_file *files = NULL;
    size_t count = 0;
    for (const struct dirent *next; folder && (next = readdir(folder));) {
        struct stat status;
        if (!is_ours(next->d_name) || strstr(next->d_name, own) ||
            fstatat(dirfd(folder), next->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (!(files = rc_arena_grow(&arena, files, count, sizeof *files)))
            break;
        files[count] = (saved_file){.size = status.st_size,
                                    .used = (double)status.st_mtim.tv_sec +
                                            1e-9 * (double)status.st_mtim.tv_nsec};
        memcpy(files[count++].name, next->d_name, strlen(next->d_name));
    }
    if (files)
        qsort(files, count, sizeof *files, compare_newest_first);
    for (size_t i = 0; files && i < count; i++) {
        needed += needed > most_bytes ? 0 : files[i].size;
        if (needed > most_bytes || i + 2 >= MOST_FILES)
            unlinkat(dirfd(folder), files[i].name, 0);
    }
    if (folder)
        closedir(folder);
    rc_arena_free(&arena);
}

/* It does not wait for the disk: what a crash leaves of an entry fails its checksum. */
static bool write_entry(const rc_saved *saved, const void *bytes, size_t size, rc_error *error) {
    RC_FILE_CALL(saved->path);
    entry_header line = header_of(saved, bytes, size);
    if (size + sizeof line > (size_t)most_bytes)
        return rc_fail(error, RC_ERROR_RESOURCE, "it would take %s", rc_size_text(size).text);
    make_room(saved, (int64_t)(size + sizeof line));
    rc_atomic_file file;
    if (!rc_atomic_file_begin(&file, saved->path, error))
        return false;
    bool ok = rc_atomic_file_append(&file, line.text, strlen(line.text), error) &&
              rc_atomic_file_append(&file, bytes, size, error) &&
              (rename(file.partial, saved->path) == 0 || rc_file_fail(saved->path, error));
    if (ok)
        close(file.fd);
    else
        rc_atomic_file_abandon(&file);
    return ok;
}

void rc_saved_put(const rc_saved *saved, const void *bytes, size_t size) {
    rc_error error;
    if (saved->path[0] && !write_entry(saved, bytes, size, &error))
        rc_log("cannot save the %s: %s; RC_CACHE_DIR can name another folder", saved->kind,
               error.message);
}

void rc_saved_close(rc_saved *saved) {
    if (saved->lock >= 0)
        close(saved->lock);
    saved->lock = -1;
}
