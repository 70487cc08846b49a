#include "client/c/launcher.h"

#include "proto/endpoint.h"
#include "proto/environment.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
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

/* The list and its texts in one block. Without /proc, the dynamic linker must be told the program's
 * folder to find the libraries that came with it. */
static char **copy_environment(const char *program) {
    char real[PATH_MAX], origin[sizeof "LD_ORIGIN_PATH=" + PATH_MAX] = "";
    if (strchr(program, '/') && realpath(program, real))
        snprintf(origin, sizeof origin, "LD_ORIGIN_PATH=%s", dirname(real));
    size_t count = 0, bytes = 0, i = 0;
    while (environ && environ[count])
        bytes += strlen(environ[count++]) + 1;
    char **copy = calloc(1, (count + 2) * sizeof *copy + bytes + sizeof origin);
    char *text = copy ? (char *)(copy + count + 2) : NULL;
    for (; copy && i < count && environ[i] && strlen(environ[i]) < bytes; i++) {
        size_t size = strlen(environ[i]) + 1;
        copy[i] = memcpy(text, environ[i], size);
        text += size;
        bytes -= size;
    }
    if (copy && *origin)
        copy[i] = memcpy(text, origin, sizeof origin);
    return copy;
}

bool rc_launcher_open(rc_launcher *launcher, const rc_options *options, rc_error *error) {
    const char *program = options->daemon ? options->daemon : rc_getenv("RC_DAEMON", "robocached");
    /* The caller may change its working directory before a successor is needed. */
    char *absolute = *program != '/' && strchr(program, '/') ? realpath(program, NULL) : NULL;
    *launcher = (rc_launcher){.program = absolute ? absolute : strdup(program),
                              .environment = copy_environment(program),
                              .device = options->device};
    return (launcher->program && launcher->environment) || rc_fail_memory(error);
}

static void end_child(rc_launcher *launcher) {
    if (launcher->child && waitpid(launcher->child, NULL, WNOHANG) == 0) {
        kill(launcher->child, SIGKILL);
        waitpid(launcher->child, NULL, 0);
    }
    launcher->child = 0;
}

void rc_launcher_close(rc_launcher *launcher) {
    end_child(launcher);
    free(launcher->program);
    free(launcher->environment);
    *launcher = (rc_launcher){0};
}

/* The last daemon's log says why it ended, and it may still be writing its last lines. */
static void set_aside(const char *log) {
    char old[PATH_SIZE + 8];
    snprintf(old, sizeof old, "%s.old", log);
    rename(log, old);
}

/* The daemon sees the caller's CUDA_VISIBLE_DEVICES, so the ordinal means the same GPU to both. */
static bool spawn(rc_launcher *launcher, const char *endpoint, const char *log, rc_error *error) {
    const char *program = launcher->program;
    char device[32] = "--cpu";
    if (launcher->device != RC_HOST)
        snprintf(device, sizeof device, "--gpu=%d", launcher->device);
    const char *arguments[] = {program,    device,        "--listen",
                               endpoint,   "--idle-exit", rc_getenv("RC_IDLE_EXIT", "60"),
                               "--detach", NULL};
    posix_spawn_file_actions_t files;
    int fault = posix_spawn_file_actions_init(&files);
    if (fault)
        return rc_fail_memory(error);
    set_aside(log);
    pid_t child = 0;
    fault = posix_spawn_file_actions_addopen(&files, 0, "/dev/null", O_RDONLY, 0);
    if (!fault)
        fault =
            posix_spawn_file_actions_addopen(&files, 1, log, O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (!fault)
        fault = posix_spawn_file_actions_adddup2(&files, 1, 2);
    if (!fault)
        fault = posix_spawnp(&child, program, &files, NULL, (char *const *)arguments,
                             launcher->environment);
    posix_spawn_file_actions_destroy(&files);
    launcher->child = fault ? 0 : child;
    return !fault || rc_fail(error, rc_status_of_errno(fault),
                             "cannot start the daemon '%s': %s; put it on PATH or name it in "
                             "RC_DAEMON",
                             program, strerror(fault));
}

/* With --detach the child exits once the daemon is ready, or has failed. */
static bool await_exit(rc_launcher *launcher, const char *endpoint, rc_waiter *waiter,
                       rc_error *error) {
    while (waitpid(launcher->child, NULL, WNOHANG) == 0) {
        if (!rc_waiter_sleep(waiter, not_started, endpoint, error)) {
            if (!rc_is_resumable(error))
                end_child(launcher);
            return false;
        }
    }
    launcher->child = 0;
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

static bool start(rc_launcher *launcher, const char *endpoint, rc_waiter *waiter,
                  rc_lifeline *lifeline, rc_error *error) {
    char log[PATH_SIZE];
    snprintf(log, sizeof log, "%s.log", rc_endpoint_path(endpoint));
    if (!launcher->child && !spawn(launcher, endpoint, log, error))
        return false;
    bool ok = await_exit(launcher, endpoint, waiter, error) &&
              rc_lifeline_connect(lifeline, endpoint, waiter, error);
    launcher->has_failed = ok && !lifeline->token;
    if (launcher->has_failed)
        ok = rc_fail(error, RC_ERROR_CONNECTION, "the daemon did not start");
    if (!ok && error->status == RC_ERROR_CONNECTION)
        add_log(log, error);
    return ok;
}

bool rc_find_or_start(rc_launcher *launcher, const char *endpoint, rc_waiter *waiter,
                      rc_lifeline *lifeline, rc_error *error) {
    launcher->has_failed = false;
    if (launcher->child)
        return start(launcher, endpoint, waiter, lifeline, error);
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "%s.start", rc_endpoint_path(endpoint));
    int turn = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (turn < 0)
        return rc_fail(error, rc_status_of_errno(errno), "cannot create %s: %s", path,
                       strerror(errno));
    bool ok = true;
    while (ok && !lifeline->token) {
        /* Look after taking the turn: its last holder may have just started the daemon. */
        bool my_turn = flock(turn, LOCK_EX | LOCK_NB) == 0;
        ok = rc_lifeline_connect(lifeline, endpoint, waiter, error);
        /* A daemon that listens but has no lifeline is about to make one, or to end. */
        if (ok && !lifeline->token)
            ok = my_turn && !rc_is_listening(endpoint)
                     ? start(launcher, endpoint, waiter, lifeline, error)
                     : rc_waiter_sleep(waiter, not_started, endpoint, error);
    }
    flock(turn, LOCK_UN); /* a child that another thread has forked shares the lock */
    close(turn);
    return ok;
}
