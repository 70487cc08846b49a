#include "proto/keys.h"

#include "proto/endpoint.h"
#include "proto/environment.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zmq.h>

enum { KEY_LENGTH = sizeof(rc_key) - 1, MOST_FILE_BYTES = 1 << 20 };

static const char blanks[] = " \t\r";
static const char z85[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                          ".-:+=^!/*?&<>()[]{}@%$#";

static bool fail_reading(const char *path, rc_error *error) {
    return rc_fail(error, errno == EMFILE ? RC_ERROR_RESOURCE : RC_ERROR_USAGE,
                   "cannot read the key file %s: %s", path, strerror(errno));
}

static bool read_text(int fd, const char *path, char **text, mode_t *mode, rc_error *error) {
    struct stat status;
    if (fstat(fd, &status) != 0)
        return fail_reading(path, error);
    if (!S_ISREG(status.st_mode) || status.st_size > MOST_FILE_BYTES)
        return rc_fail(error, RC_ERROR_USAGE, "%s: a key file is a plain file of at most 1 MiB",
                       path);
    *mode = status.st_mode;
    if (!(*text = calloc((size_t)status.st_size + 1, 1)))
        return rc_fail_memory(error);
    ssize_t size = read(fd, *text, (size_t)status.st_size);
    if (size < 0)
        return fail_reading(path, error);
    return strlen(*text) == (size_t)size ||
           rc_fail(error, RC_ERROR_USAGE, "%s is not a key file from robocached keygen", path);
}

static bool starts_with_word(const char *line, const char *word) {
    return strcspn(line, blanks) == strlen(word) && strncmp(line, word, strlen(word)) == 0;
}

/* No message quotes the line, which may hold a secret. */
static bool parse_line(const char *line, bool secret, rc_named_key *key, rc_error *error) {
    const char *mark = secret ? RC_SECRET_KEY_MARK : RC_PUBLIC_KEY_MARK;
    if (starts_with_word(line, secret ? RC_PUBLIC_KEY_MARK : RC_SECRET_KEY_MARK))
        return rc_fail(error, RC_ERROR_USAGE, "this is a %s key, but the %s file is needed here",
                       secret ? "public" : "secret", secret ? ".key" : ".pub");
    size_t stem = (size_t)(strrchr(mark, '-') + 1 - mark);
    long version = strncmp(line, mark, stem) == 0 ? strtol(line + stem, NULL, 10) : 0;
    if (version > strtol(mark + stem, NULL, 10))
        return rc_fail(error, RC_ERROR_USAGE,
                       "the key has version %ld, and this robocached reads version %s", version,
                       mark + stem);
    if (!starts_with_word(line, mark))
        return rc_fail(error, RC_ERROR_USAGE,
                       "a line must start with '#' or with '%s', as robocached keygen writes it",
                       mark);
    line += strlen(mark);
    line += strspn(line, blanks);
    uint8_t bytes[RC_KEY_BYTES];
    snprintf(key->key.text, sizeof key->key.text, "%.*s", KEY_LENGTH, line);
    if (strcspn(line, blanks) != KEY_LENGTH || strspn(line, z85) != KEY_LENGTH ||
        !zmq_z85_decode(bytes, key->key.text))
        return rc_fail(error, RC_ERROR_USAGE, "the key is damaged; copy the whole line again");
    line += KEY_LENGTH;
    line += strspn(line, blanks);
    /* After a line with no end, `cat >>` would make a key part of a name, which is logged. */
    if (strstr(line, RC_PUBLIC_KEY_MARK " ") || strstr(line, RC_SECRET_KEY_MARK " "))
        return rc_fail(error, RC_ERROR_USAGE, "it holds two keys; give each a line of its own");
    size_t length = strlen(line);
    while (length > 0 && strchr(blanks, line[length - 1]))
        length--;
    snprintf(key->name, sizeof key->name, "%.*s", (int)length, line);
    return true;
}

static bool parse_lines(char *text, const char *path, bool secret, rc_named_key **keys,
                        size_t *count, rc_error *error) {
    if (!(*keys = calloc(strlen(text) / KEY_LENGTH + 1, sizeof **keys)))
        return rc_fail_memory(error);
    for (int number = 1; text; number++) {
        const char *line = strsep(&text, "\n");
        line += strspn(line, blanks);
        if (*line && *line != '#' && !parse_line(line, secret, &(*keys)[(*count)++], error)) {
            rc_error_prefix(error, "%s, line %d", path, number);
            return false;
        }
    }
    return true;
}

static bool read_keys(const char *path, bool secret, rc_named_key **keys, size_t *count,
                      rc_error *error) {
    *keys = NULL;
    *count = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail_reading(path, error);
    char *text = NULL;
    mode_t mode = 0;
    bool ok = read_text(fd, path, &text, &mode, error) && text &&
              parse_lines(text, path, secret, keys, count, error);
    if (ok && secret && (mode & (S_IROTH | S_IWOTH)))
        ok = rc_fail(error, RC_ERROR_USAGE,
                     "%s holds a secret, but is open to every user; run chmod 600 on it", path);
    close(fd);
    free(text);
    if (!ok) {
        free(*keys);
        *keys = NULL;
    }
    return ok;
}

static bool read_one_key(const char *path, bool secret, rc_key *key, rc_error *error) {
    rc_named_key *keys;
    size_t count;
    if (!read_keys(path, secret, &keys, &count, error))
        return false;
    *key = keys[0].key;
    free(keys);
    return count == 1 ||
           rc_fail(error, RC_ERROR_USAGE, "%s must hold one key, but has %zu", path, count);
}

static bool fail_without_curve(rc_error *error) {
    return rc_fail(error, RC_ERROR_USAGE, "ZeroMQ cannot use CURVE keys here: %s",
                   zmq_strerror(errno));
}

bool rc_key_pair_read(const char *secret_path, rc_key_pair *pair, rc_error *error) {
    return read_one_key(secret_path, true, &pair->secret_key, error) &&
           (zmq_curve_public(pair->public_key.text, pair->secret_key.text) == 0 ||
            fail_without_curve(error));
}

bool rc_key_list_read(const char *path, rc_named_key **keys, size_t *count, rc_error *error) {
    return read_keys(path, false, keys, count, error);
}

bool rc_client_keys_read(const char *endpoint, const char *secret_path, const char *server_path,
                         rc_client_keys *keys, rc_error *error) {
    /* Variables that are set for a remote daemon must not lock a process out of its local one. */
    if (!secret_path && !server_path && endpoint && !rc_endpoint_path(endpoint)) {
        secret_path = rc_getenv("RC_KEY", NULL);
        server_path = rc_getenv("RC_SERVER_KEY", NULL);
    }
    *keys = (rc_client_keys){.used = secret_path != NULL};
    if (!secret_path != !server_path)
        return rc_fail(error, RC_ERROR_USAGE,
                       "a client needs both its own .key file (RC_KEY) and the daemon's .pub file "
                       "(RC_SERVER_KEY)");
    return !secret_path || (rc_key_pair_read(secret_path, &keys->own, error) &&
                            read_one_key(server_path, false, &keys->server, error));
}

static bool set_key(void *socket, int option, const rc_key *key) {
    return zmq_setsockopt(socket, option, key->text, sizeof key->text) == 0;
}

bool rc_client_keys_apply(const rc_client_keys *keys, void *socket, rc_error *error) {
    return !keys->used ||
           (set_key(socket, ZMQ_CURVE_SERVERKEY, &keys->server) &&
            set_key(socket, ZMQ_CURVE_PUBLICKEY, &keys->own.public_key) &&
            set_key(socket, ZMQ_CURVE_SECRETKEY, &keys->own.secret_key)) ||
           fail_without_curve(error);
}
