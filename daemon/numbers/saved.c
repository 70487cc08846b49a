/* An entry is a line with the format's version and a checksum of its key and text, then that text.
 * It appears whole, by a rename, so reading needs no lock. */
#include "daemon/numbers/saved.h"

#include "daemon/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FORMAT_VERSION = 1, LOCK_PAUSE_US = 20000, LONGEST_ENDING = 16 };

typedef struct header {
    char text[64];
} header;

static header header_of(const rc_saved *saved, const char *text, size_t size) {
    header line;
    snprintf(line.text, sizeof line.text, "robocached saved %d %016" PRIx64 "\n", FORMAT_VERSION,
             (uint64_t)XXH3_64bits_withSeed(text, size, saved->key.low64 ^ saved->key.high64));
    return line;
}

static bool find_path(rc_saved *saved) {
    static const char *const places[][2] = {
        {"RC_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/robocached"}, {"HOME", "/.cache/robocached"}};
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        const char *root = getenv(places[i][0]);
        if (root && *root)
            return snprintf(saved->path, sizeof saved->path,
                            "%s%s/statistics/%016" PRIx64 "%016" PRIx64, root, places[i][1],
                            (uint64_t)saved->key.high64,
                            (uint64_t)saved->key.low64) < PATH_MAX - LONGEST_ENDING;
    }
    return false;
}

/* A failure shows when a file is made there. */
static void make_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
}

static void add_ending(const rc_saved *saved, const char *ending, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%.*s%s", PATH_MAX - LONGEST_ENDING, saved->path, ending);
}

static json_t *load(const rc_saved *saved) {
    FILE *file = fopen(saved->path, "re");
    if (!file)
        return NULL;
    header line;
    char *text = NULL;
    size_t room = 0;
    ssize_t size = fgets(line.text, sizeof line.text, file) ? getline(&text, &room, file) : -1;
    json_t *value = size > 0 && strcmp(line.text, header_of(saved, text, (size_t)size).text) == 0
                        ? json_loadb(text, (size_t)size, 0, NULL)
                        : NULL;
    free(text);
    fclose(file);
    return value;
}

bool rc_saved_open(rc_saved *saved, XXH128_hash_t key, const atomic_bool *cancelled, json_t **value,
                   rc_error *error) {
    *saved = (rc_saved){.key = key, .lock = -1};
    *value = NULL;
    if (!find_path(saved)) {
        saved->path[0] = '\0';
        return true;
    }
    if ((*value = load(saved)))
        return true;
    char path[PATH_MAX];
    add_ending(saved, ".lock", path);
    make_folders(path);
    saved->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    while (saved->lock >= 0 && flock(saved->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        if (*cancelled)
            return rc_fail(error, RC_INTERRUPTED, "the wait for the statistics was cancelled");
        usleep(LOCK_PAUSE_US);
    }
    *value = load(saved);
    return true;
}

static bool write_entry(const rc_saved *saved, const char *text) {
    char path[PATH_MAX];
    add_ending(saved, ".XXXXXX", path);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return false;
    bool ok = dprintf(fd, "%s%s", header_of(saved, text, strlen(text)).text, text) > 0;
    ok = close(fd) == 0 && ok && rename(path, saved->path) == 0;
    int cause = errno;
    if (!ok)
        unlink(path);
    errno = cause;
    return ok;
}

void rc_saved_put(const rc_saved *saved, const json_t *value) {
    char *text = saved->path[0] ? json_dumps(value, JSON_COMPACT) : NULL;
    if (text && !write_entry(saved, text))
        rc_log("cannot save statistics as %s: %s; set RC_CACHE_DIR to a folder that can be written",
               saved->path, strerror(errno));
    free(text);
}

void rc_saved_close(rc_saved *saved) {
    if (saved->lock >= 0)
        close(saved->lock);
    saved->lock = -1;
}
