/* An entry is a line with the format's version and a checksum of its key and text, then that text.
 * It appears whole, by a rename, so reading needs no lock. */
#include "daemon/numbers/saved.h"

#include "daemon/base/log.h"
#include "daemon/base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>
#include <xxhash.h>

enum { FORMAT_VERSION = 1, LOCK_PAUSE_US = 20000 };

typedef struct header {
    char text[64];
} header;

static header header_of(const rc_saved *saved, const char *text, size_t size) {
    header line;
    snprintf(line.text, sizeof line.text, "robocached saved %d %016" PRIx64 "\n", FORMAT_VERSION,
             (uint64_t)XXH3_64bits_withSeed(text, size, saved->key.low ^ saved->key.high));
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
                            saved->key.high, saved->key.low) < PATH_MAX;
    }
    return false;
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

bool rc_saved_open(rc_saved *saved, rc_identity key, const atomic_bool *cancelled, json_t **value,
                   rc_error *error) {
    *saved = (rc_saved){.key = key, .lock = -1};
    *value = NULL;
    if (!find_path(saved)) {
        saved->path[0] = '\0';
        return true;
    }
    if ((*value = load(saved)))
        return true;
    char path[sizeof saved->path + sizeof ".lock"];
    snprintf(path, sizeof path, "%s.lock", saved->path);
    if (rc_make_parents(path, NULL))
        saved->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    while (saved->lock >= 0 && flock(saved->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        if (*cancelled)
            return rc_fail(error, RC_INTERRUPTED, "the wait for the statistics was cancelled");
        usleep(LOCK_PAUSE_US);
    }
    *value = load(saved);
    return true;
}

void rc_saved_put(const rc_saved *saved, const json_t *value) {
    char *text = saved->path[0] ? json_dumps(value, JSON_COMPACT) : NULL, *entry;
    if (text && asprintf(&entry, "%s%s", header_of(saved, text, strlen(text)).text, text) >= 0) {
        rc_error error;
        if (!rc_output_write(saved->path, entry, strlen(entry), true, &error))
            rc_log("cannot save statistics: %s; RC_CACHE_DIR can name another folder",
                   error.message);
        free(entry);
    }
    free(text);
}

void rc_saved_close(rc_saved *saved) {
    if (saved->lock >= 0)
        close(saved->lock);
    saved->lock = -1;
}
