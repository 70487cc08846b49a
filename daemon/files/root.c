/* A path is walked one name at a time from the root's descriptor, and the kernel follows no link,
 * so none can be swapped in behind a check. The part of a path that lies outside is only text: the
 * disk is not asked about it, so no answer depends on what is there. openat2 would refuse absolute
 * links that stay inside, and many containers lack it. */
#include "daemon/files/root.h"

#include "daemon/base/file_calls.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_LINKS = 40, READING = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY };

/* Here and in a walk, a path has no slash at its end, so "/" is "". */
static struct {
    int fd;
    char real[PATH_MAX], given[PATH_MAX];
} root = {.fd = -1};

typedef struct path_walk {
    char done[PATH_MAX], rest[PATH_MAX];
    char name[NAME_MAX + 1]; /* the one in hand; at the end, the file's within `folder` */
    int folder;              /* of `done`; -1 while that is outside */
    int links;
} path_walk;

static bool fail_with(int number) {
    errno = number;
    return false;
}

static void move_to(path_walk *w, int folder) {
    int number = errno;
    if (w->folder >= 0 && w->folder != root.fd)
        close(w->folder);
    w->folder = folder;
    errno = number;
}

/* Goes on with `path`, and then with the rest. */
static bool divert(path_walk *w, const char *path) {
    char joined[PATH_MAX];
    if (snprintf(joined, sizeof joined, "%s%s%s", path, *w->rest ? "/" : "", w->rest) >= PATH_MAX)
        return fail_with(ENAMETOOLONG);
    memcpy(w->rest, joined, strlen(joined) + 1);
    if (*path == '/') {
        w->done[0] = '\0';
        move_to(w, *root.real ? -1 : root.fd);
    }
    return true;
}

/* From the top again, since the folder may have been moved out of the root meanwhile. */
static bool go_up(path_walk *w) {
    char *slash = strrchr(w->done, '/');
    if (slash)
        *slash = '\0';
    return w->folder < 0 || divert(w, *w->done ? w->done : "/");
}

static bool go_down(path_walk *w) {
    size_t length = strlen(w->done), room = sizeof w->done - length;
    if ((size_t)snprintf(w->done + length, room, "/%s", w->name) >= room)
        return fail_with(ENAMETOOLONG);
    if (w->folder >= 0) {
        move_to(w, openat(w->folder, w->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
        return w->folder >= 0;
    }
    if (strcmp(w->done, root.real) == 0 || strcmp(w->done, root.given) == 0) {
        memcpy(w->done, root.real, strlen(root.real) + 1);
        w->folder = root.fd;
    }
    return true;
}

static bool take_name(path_walk *w) {
    size_t length = strcspn(w->rest, "/");
    if (length > NAME_MAX)
        return fail_with(ENAMETOOLONG);
    snprintf(w->name, sizeof w->name, "%.*s", (int)length, w->rest);
    const char *after = w->rest + length + (w->rest[length] == '/');
    memmove(w->rest, after, strlen(after) + 1);
    return true;
}

static bool follow(path_walk *w) {
    while (*w->rest) {
        if (!take_name(w))
            return false;
        if (!*w->name || strcmp(w->name, ".") == 0)
            continue;
        char target[PATH_MAX];
        bool ok, is_up = strcmp(w->name, "..") == 0;
        ssize_t length =
            is_up || w->folder < 0 ? -1 : readlinkat(w->folder, w->name, target, sizeof target - 1);
        if (length >= 0) {
            target[length] = '\0';
            ok = ++w->links > MOST_LINKS ? fail_with(ELOOP) : divert(w, target);
        } else if (is_up) {
            ok = go_up(w);
        } else if (w->folder >= 0 && !*w->rest) {
            return true;
        } else {
            ok = go_down(w);
        }
        if (!ok)
            return false;
    }
    memcpy(w->name, ".", sizeof ".");
    return w->folder >= 0 || fail_with(RC_OUTSIDE_ROOT);
}

/* Afterwards, move to -1 in any case. */
static bool locate(path_walk *w, const char *path) {
    char here[PATH_MAX];
    w->folder = -1;
    w->links = 0;
    w->done[0] = w->rest[0] = '\0';
    return divert(w, path) && (*path == '/' || (getcwd(here, sizeof here) && divert(w, here))) &&
           follow(w);
}

int rc_root_open(const char *path) {
    RC_FILE_CALL(path);
    if (root.fd < 0)
        return open(path, READING);
    path_walk w;
    int fd = locate(&w, path) ? openat(w.folder, w.name, READING | O_NOFOLLOW) : -1;
    move_to(&w, -1);
    return fd;
}

int rc_root_stat(const char *path, struct stat *status) {
    RC_FILE_CALL(path);
    if (root.fd < 0)
        return stat(path, status);
    path_walk w;
    int result = locate(&w, path) ? fstatat(w.folder, w.name, status, AT_SYMLINK_NOFOLLOW) : -1;
    move_to(&w, -1);
    return result;
}

static void drop_last_slashes(char *path) {
    for (size_t length = strlen(path); length > 0 && path[length - 1] == '/';)
        path[--length] = '\0';
}

bool rc_root_confine(const char *folder, rc_error *error) {
    if (!realpath(folder, root.real) ||
        (root.fd = open(root.real, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return rc_fail(error, RC_ERROR_DATA, "the data root %s: %s", folder, strerror(errno));
    snprintf(root.given, sizeof root.given, "%s", folder);
    drop_last_slashes(root.given);
    drop_last_slashes(root.real);
    return true;
}

const char *rc_root_path(void) {
    return root.fd < 0 ? NULL : *root.real ? root.real : "/";
}

const char *rc_root_reason(int number) {
    return number == RC_OUTSIDE_ROOT ? "leads outside the daemon's data root" : strerror(number);
}
