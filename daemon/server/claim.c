#include "daemon/server/claim.h"

#include "daemon/base/log.h"
#include "daemon/server/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* A killed daemon holds its lock while the system frees its memory, but greets nobody. */
enum { DYING_SECONDS = 10, PAUSE_MS = 25, GREETING_MS = 250 };

static bool lock(int fd, const char *endpoint, rc_error *error) {
    for (double start = rc_seconds(); flock(fd, LOCK_EX | LOCK_NB) != 0; poll(NULL, 0, PAUSE_MS)) {
        if (errno != EWOULDBLOCK)
            return rc_fail(error, RC_ERROR_CONNECTION, "cannot lock %s: %s", endpoint,
                           strerror(errno));
        if (rc_listener_greets(endpoint, GREETING_MS) || rc_seconds() - start > DYING_SECONDS)
            return rc_fail(error, RC_ERROR_CONNECTION,
                           "another robocached already serves %s; robocached status shows its pid",
                           endpoint);
    }
    return true;
}

bool rc_claim_endpoint(rc_claim *claim, const char *endpoint, rc_error *error) {
    const char *path = rc_endpoint_path(endpoint);
    if (!path)
        return true;
    /* The lock file stays for good: removing it would let two daemons lock two different files. */
    char lock_path[RC_ENDPOINT_SIZE];
    snprintf(lock_path, sizeof lock_path, "%s.lock", path);
    claim->lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (claim->lock < 0)
        return rc_fail(error, RC_ERROR_CONNECTION, "cannot create %s: %s", lock_path,
                       strerror(errno));
    claim->held = lock(claim->lock, endpoint, error);
    if (!claim->held)
        close(claim->lock);
    return claim->held;
}

void rc_claim_release(rc_claim *claim) {
    if (claim->held)
        close(claim->lock);
    claim->held = false;
}
