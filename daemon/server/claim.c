#include "daemon/server/claim.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* A daemon that is stopping holds the lock a moment longer than it answers. */
enum { LOCK_TRIES = 20, LOCK_PAUSE_US = 25000 };

/* A client makes the daemon read any file that its user can, and nothing checks who it is. */
static bool claim_tcp(rc_claim *claim, const char *endpoint, rc_error *error) {
    const char *host = endpoint + strlen("tcp://"), *port = strrchr(host, ':');
    char name[RC_ENDPOINT_SIZE];
    snprintf(name, sizeof name, "%.*s", (int)(port - host), host);
    const char *number = strcmp(name, "localhost") == 0 ? "127.0.0.1" : name;
    struct in_addr address;
    if (inet_pton(AF_INET, number, &address) != 1 || ntohl(address.s_addr) >> 24 != 127)
        return rc_fail(error, RC_ERROR_USAGE,
                       "%s: tcp clients are not authenticated, so the daemon listens on loopback "
                       "only; use tcp://127.0.0.1%s, and an SSH tunnel from other machines",
                       endpoint, port);
    snprintf(claim->address, sizeof claim->address, "tcp://%.15s%s", number, port);
    return true;
}

static bool remove_stale_socket(const char *path, rc_error *error) {
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    if (!S_ISSOCK(status.st_mode))
        return rc_fail(error, RC_ERROR_CONNECTION, "%s exists and is not a socket", path);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%.107s", path);
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool stale =
        connect(probe, (struct sockaddr *)&address, sizeof address) != 0 && errno == ECONNREFUSED;
    if (probe >= 0)
        close(probe);
    if (!stale)
        return rc_fail(error, RC_ERROR_CONNECTION, "another program listens on %s", path);
    return unlink(path) == 0 ||
           rc_fail(error, RC_ERROR_CONNECTION, "cannot remove %s: %s", path, strerror(errno));
}

static bool lock(int fd, const char *endpoint, rc_error *error) {
    for (int tries = 1; flock(fd, LOCK_EX | LOCK_NB) != 0; tries++) {
        if (errno != EWOULDBLOCK)
            return rc_fail(error, RC_ERROR_CONNECTION, "cannot lock %s: %s", endpoint,
                           strerror(errno));
        if (tries == LOCK_TRIES)
            return rc_fail(error, RC_ERROR_CONNECTION, "another robocached already serves %s",
                           endpoint);
        usleep(LOCK_PAUSE_US);
    }
    return true;
}

bool rc_claim_endpoint(rc_claim *claim, const char *endpoint, rc_error *error) {
    *claim = (rc_claim){0};
    if (!rc_endpoint_check(endpoint, error))
        return false;
    const char *path = rc_endpoint_path(endpoint);
    if (!path)
        return claim_tcp(claim, endpoint, error);

    /* The lock file stays for good: removing it would let two daemons lock two different files. */
    char lock_path[RC_ENDPOINT_SIZE];
    snprintf(lock_path, sizeof lock_path, "%s.lock", path);
    snprintf(claim->lifeline_path, sizeof claim->lifeline_path, "%s" RC_LIFELINE_SUFFIX, path);
    claim->lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (claim->lock < 0)
        return rc_fail(error, RC_ERROR_CONNECTION, "cannot create %s: %s", lock_path,
                       strerror(errno));
    if (!lock(claim->lock, endpoint, error) || !remove_stale_socket(path, error) ||
        !remove_stale_socket(claim->lifeline_path, error)) {
        close(claim->lock);
        return false;
    }
    snprintf(claim->path, sizeof claim->path, "%s", path);
    snprintf(claim->address, sizeof claim->address, "%s", endpoint);
    return true;
}

void rc_claim_release(rc_claim *claim) {
    if (!*claim->path)
        return;
    unlink(claim->lifeline_path);
    unlink(claim->path);
    close(claim->lock);
    *claim = (rc_claim){0};
}
