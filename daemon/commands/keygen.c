#include "daemon/base/text.h"
#include "daemon/commands/commands.h"
#include "daemon/commands/flags.h"
#include "daemon/commands/terminal.h"
#include "proto/keys.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

static const char about[] =
    "usage: robocached keygen NAME\n\n"
    "Writes a pair of keys: NAME.key, which stays secret, and NAME.pub, to hand out. It never\n"
    "replaces a file. On tcp, the daemon and each client need a pair of their own.\n\n"
    "Example:\n"
    "  robocached keygen server\n"
    "  robocached keygen alice\n"
    "  cat alice.pub >> allowed\n"
    "  robocached --listen tcp://0.0.0.0:7700 --key server.key --allow allowed --data-root /data\n"
    "  RC_KEY=alice.key RC_SERVER_KEY=server.pub python train.py\n";

/* Not rc_output_write: a secret must have its mode from the moment that its file exists. */
static bool write_key(const char *path, mode_t mode, const char *mark, const rc_key *key,
                      const char *name, rc_error *error) {
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0 && errno == EEXIST)
        return rc_fail(error, RC_ERROR_DATA, "%s exists, and keygen never replaces a file", path);
    bool ok = (fd >= 0 && dprintf(fd, "%s %s %s\n", mark, key->text, name) > 0 && fsync(fd) == 0) ||
              rc_fail(error, RC_ERROR_RESOURCE, "cannot write %s: %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    if (fd >= 0 && !ok)
        unlink(path);
    return ok;
}

static bool write_pair(const char *secret_path, const char *public_path, const char *name,
                       rc_error *error) {
    rc_key_pair pair;
    if (zmq_curve_keypair(pair.public_key.text, pair.secret_key.text) != 0)
        return rc_fail(error, RC_ERROR_RESOURCE, "ZeroMQ cannot make keys: %s",
                       zmq_strerror(errno));
    if (!write_key(secret_path, 0600, RC_SECRET_KEY_MARK, &pair.secret_key, name, error))
        return false;
    bool ok = write_key(public_path, 0644, RC_PUBLIC_KEY_MARK, &pair.public_key, name, error);
    if (!ok)
        unlink(secret_path);
    return ok;
}

int rc_command_keygen(int argc, char **argv) {
    rc_usage usage = {.about = about, .operand = "NAME"};
    int status = rc_parse_flags(argc, argv, &usage);
    if (status != RC_FLAGS_PARSED)
        return status;
    const char *stem = usage.operands[0];
    char secret_path[PATH_MAX], public_path[PATH_MAX], name[RC_KEY_NAME_SIZE];
    if (!*rc_last_part(stem) || strlen(stem) + sizeof ".key" > PATH_MAX)
        return rc_usage_error("'%s' is no NAME; write one such as alice or keys/server", stem);
    snprintf(secret_path, sizeof secret_path, "%s.key", stem);
    snprintf(public_path, sizeof public_path, "%s.pub", stem);
    rc_escape_controls(rc_last_part(stem), name, sizeof name);
    rc_error error;
    if (!write_pair(secret_path, public_path, name, &error))
        return rc_say_error(&error);
    rc_say("wrote %s, which stays secret, and %s, to hand out", secret_path, public_path);
    return RC_EXIT_OK;
}
