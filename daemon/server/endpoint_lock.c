#include "daemon/server/endpoint_lock.h"

#include "daemon/base/log.h"
#include "daemon/server/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A killed daemon holds its lock while the system frees its memory, but greets nobody. */
enum { DYING_SECONDS = 10, PAUSE_MS = 25, GREETING_MS = 250 };

static bool await_lock(int fd, const char *endpoint, rc_error *error) {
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

static bool open_file(rc_endpoint_lock *lock, rc_error *error) {
    const int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW;
    do {
        lock->fd = open(lock->path, flags | O_CREAT | O_EXCL, 0600);
        lock->created = lock->fd >= 0;
        if (lock->created || errno != EEXIST)
            break;
        lock->fd = open(lock->path, flags);
    } while (lock->fd < 0 && errno == ENOENT);
    return lock->fd >= 0 ||
           rc_fail(error, RC_ERROR_CONNECTION, "cannot create %s: %s", lock->path, strerror(errno));
}

static bool is_at_its_path(const rc_endpoint_lock *lock) {
    struct stat opened, named;
    return fstat(lock->fd, &opened) == 0 && lstat(lock->path, &named) == 0 &&
           opened.st_ino == named.st_ino;
}

bool rc_endpoint_lock_take(rc_endpoint_lock *lock, const char *endpoint, rc_error *error) {
    const char *path = rc_endpoint_path(endpoint);
    if (!path)
        return true;
    snprintf(lock->path, sizeof lock->path, "%s.lock", path);
    /* The last holder may have removed the file meanwhile, and a lock on that excludes nobody. */
    for (bool ok = true; ok && open_file(lock, error); close(lock->fd)) {
        ok = await_lock(lock->fd, endpoint, error);
        lock->held = ok && is_at_its_path(lock);
        if (lock->held)
            return true;
    }
    return false;
}

bool rc_endpoint_lock_renew(rc_endpoint_lock *lock, rc_error *error) {
    if (lock->held && is_at_its_path(lock))
        return true;
    rc_endpoint_lock_release(lock);
    if (!open_file(lock, error))
        return false;
    lock->held = flock(lock->fd, LOCK_EX | LOCK_NB) == 0 && is_at_its_path(lock);
    if (!lock->held)
        close(lock->fd);
    return lock->held || rc_fail(error, RC_ERROR_CONNECTION, "another robocached has taken over");
}

void rc_endpoint_lock_release(rc_endpoint_lock *lock) {
    if (!lock->held)
        return;
    if (lock->created && is_at_its_path(lock))
        unlink(lock->path);
    close(lock->fd);
    lock->held = false;
}
