#include "client/c/launcher.h"

#include "proto/endpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATH_SIZE = RC_ENDPOINT_SIZE + 16 };
static const char not_started[] = "no daemon has started at";

static const char *setting(const char *variable, const char *fallback) {
    const char *value = getenv(variable);
    return value && *value ? value : fallback;
}

/* The daemon sees the caller's CUDA_VISIBLE_DEVICES, so the ordinal means the same GPU to both. */
static bool spawn(const char *endpoint, const rc_options *options, const char *log, pid_t *child,
                  rc_error *error) {
    const char *program = options->daemon ? options->daemon : setting("RC_DAEMON", "robocached");
    char device[32] = "--cpu";
    if (options->device != RC_HOST)
        snprintf(device, sizeof device, "--gpu=%d", options->device);
    const char *arguments[] = {program,    device,        "--listen",
                               endpoint,   "--idle-exit", setting("RC_IDLE_EXIT", "60"),
                               "--detach", NULL};
    posix_spawn_file_actions_t files;
    int fault = posix_spawn_file_actions_init(&files);
    if (fault)
        return rc_fail_memory(error);
    unlink(log); /* its last daemon may still be writing its last lines */
    fault = posix_spawn_file_actions_addopen(&files, 0, "/dev/null", O_RDONLY, 0);
    if (!fault)
        fault =
            posix_spawn_file_actions_addopen(&files, 1, log, O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (!fault)
        fault = posix_spawn_file_actions_adddup2(&files, 1, 2);
    if (!fault)
        fault = posix_spawnp(child, program, &files, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&files);
    return !fault || rc_fail(error, RC_ERROR_CONNECTION,
                             "cannot start the daemon '%s': %s; put it on PATH or name it in "
                             "RC_DAEMON",
                             program, strerror(fault));
}

/* With --detach the child exits once the daemon is ready, or has failed. */
static bool await_exit(pid_t child, const char *endpoint, rc_patience *patience, rc_error *error) {
    while (waitpid(child, NULL, WNOHANG) == 0) {
        if (!rc_patience_pause(patience, not_started, endpoint, error)) {
            kill(child, SIGKILL);
            waitpid(child, NULL, 0);
            return false;
        }
    }
    return true;
}

static void add_log(const char *log, rc_error *error) {
    char tail[1280] = "";
    int fd = open(log, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        off_t size = lseek(fd, 0, SEEK_END), room = sizeof tail - 1;
        ssize_t got = pread(fd, tail, sizeof tail - 1, size > room ? size - room : 0);
        tail[got > 0 ? got - (tail[got - 1] == '\n') : 0] = '\0';
        close(fd);
    }
    rc_error_set(error, error->status, "%s; its log, %s, %s%s", error->message, log,
                 *tail ? "says:\n" : "is empty", tail);
}

static bool start(const char *endpoint, const rc_options *options, rc_patience *patience,
                  rc_lifeline *lifeline, rc_error *error) {
    char log[PATH_SIZE];
    snprintf(log, sizeof log, "%s.log", rc_endpoint_path(endpoint));
    pid_t child;
    if (!spawn(endpoint, options, log, &child, error))
        return false;
    bool ok =
        await_exit(child, endpoint, patience, error) &&
        rc_lifeline_connect(lifeline, endpoint, patience, error) &&
        (lifeline->fd >= 0 || rc_fail(error, RC_ERROR_CONNECTION, "the daemon did not start"));
    if (!ok && error->status == RC_ERROR_CONNECTION)
        add_log(log, error);
    return ok;
}

bool rc_find_or_start(const char *endpoint, const rc_options *options, rc_patience *patience,
                      rc_lifeline *lifeline, rc_error *error) {
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "%s.start", rc_endpoint_path(endpoint));
    int turn = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (turn < 0)
        return rc_fail(error, RC_ERROR_CONNECTION, "cannot create %s: %s", path, strerror(errno));
    bool ok = true;
    while (ok && lifeline->fd < 0) {
        /* Look after taking the turn: its last holder may have just started the daemon. */
        bool my_turn = flock(turn, LOCK_EX | LOCK_NB) == 0;
        ok = rc_lifeline_connect(lifeline, endpoint, patience, error);
        if (ok && lifeline->fd < 0)
            ok = my_turn ? start(endpoint, options, patience, lifeline, error)
                         : rc_patience_pause(patience, not_started, endpoint, error);
    }
    flock(turn, LOCK_UN); /* a child that another thread has forked shares the lock */
    close(turn);
    return ok;
}
