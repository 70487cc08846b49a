#include "daemon/commands/background.h"

#include "daemon/base/log.h"
#include "daemon/commands/commands.h"
#include "proto/endpoint.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

int rc_run_daemon(const rc_engine_options *options, const rc_server_options *server) {
    signal(SIGPIPE, SIG_IGN); /* the log's reader may go away */
    rc_engine engine;
    rc_error error;
    bool ok = rc_engine_open(options, &engine, &error);
    if (ok) {
        ok = rc_serve(&engine, server, &error);
        rc_engine_close(&engine);
    }
    if (!ok)
        rc_log("error: %s", error.message);
    return ok ? RC_EXIT_OK : error.status == RC_ERROR_USAGE ? RC_EXIT_USAGE : RC_EXIT_FAULT;
}

static void tell_parent(void *context) {
    int fd = *(int *)context;
    if (write(fd, "", 1) != 1)
        rc_log("the process that started the daemon has gone");
    close(fd);
}

/* Whoever waits for the end of a pipe that the starter had open would wait for the daemon too. */
static void close_inherited(int keep) {
    DIR *list = opendir("/proc/self/fd");
    if (!list)
        return;
    for (struct dirent *entry; (entry = readdir(list));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != keep && fd != dirfd(list))
            close(fd);
    }
    closedir(list);
}

static void detach(int keep, const char *endpoint) {
    setsid();
    int nothing = open("/dev/null", O_RDWR);
    if (nothing >= 0) {
        dup2(nothing, STDIN_FILENO);
        dup2(nothing, STDOUT_FILENO);
    }
    close_inherited(keep);
    /* The starter's folder could not be unmounted. Only a relative endpoint needs it. */
    const char *path = endpoint ? rc_endpoint_path(endpoint) : NULL;
    if ((!path || *path == '/') && chdir("/") != 0)
        rc_log("cannot leave the working directory: %s", strerror(errno));
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

pid_t rc_fork_daemon(const rc_engine_options *engine, rc_server_options server, bool detached) {
    int ready[2];
    fflush(NULL);
    pid_t child = pipe2(ready, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0) {
        rc_log("error: cannot start the daemon: %s", strerror(errno));
        return -1;
    }
    if (child == 0) {
        close(ready[0]);
        if (detached)
            detach(ready[1], server.endpoint);
        else
            prctl(PR_SET_PDEATHSIG, SIGTERM);
        server.on_ready = tell_parent;
        server.context = &ready[1];
        exit(rc_run_daemon(engine, &server));
    }
    close(ready[1]);
    char byte;
    bool started = read(ready[0], &byte, 1) == 1;
    close(ready[0]);
    if (!started)
        waitpid(child, NULL, 0);
    return started ? child : -1;
}
