#include "daemon/commands/daemon_process.h"

#include "daemon/base/log.h"
#include "daemon/base/text.h"
#include "daemon/commands/terminal.h"
#include "daemon/server/descriptors.h"
#include "daemon/server/watchdog.h"
#include "proto/endpoint.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static int run(const rc_engine_options *options, const rc_server_options *server) {
    signal(SIGPIPE, SIG_IGN); /* the log's reader may go away */
    rc_descriptors_reserve();
    rc_engine engine;
    rc_error error;
    bool opened = rc_watchdog_start(&error) && rc_engine_open(options, &engine, &error);
    if (opened && options->gpu_memory && !engine.device.backend->is_gpu)
        rc_log("warning: --gpu-memory does nothing on the CPU, where --host-memory is the budget");
    bool ok = opened && rc_serve(&engine, server, &error);
    if (!ok)
        rc_log("error: %s", error.message);
    if (opened)
        rc_engine_close(&engine);
    return ok ? RC_EXIT_OK : rc_exit_status(&error);
}

/* One datagram, as sd_notify(3) describes it. */
static void tell_systemd(void *context, const char *endpoint) {
    (void)context;
    const char *path = getenv("NOTIFY_SOCKET");
    if (!path || !*path)
        return;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strnlen(path, sizeof address.sun_path);
    memcpy(address.sun_path, path, length);
    if (*path == '@')
        address.sun_path[0] = '\0';
    char message[4 * RC_ENDPOINT_SIZE] = "READY=1\nSTATUS=Serving ";
    rc_escape_controls(endpoint, message + strlen(message), sizeof message - strlen(message));
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || sendto(fd, message, strlen(message), 0, (struct sockaddr *)&address,
                         (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length)) < 0)
        rc_log("cannot tell systemd at %s: %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
}

int rc_run_daemon(const rc_engine_options *engine, rc_server_options server) {
    server.on_ready = tell_systemd;
    return run(engine, &server);
}

static void tell_parent(void *context, const char *endpoint) {
    (void)endpoint;
    int fd = *(int *)context;
    if (write(fd, "", 1) != 1)
        rc_log("the process that started the daemon has gone");
    close(fd);
}

/* Returns -1 unless the file is this user's own. */
static int open_log(const char *endpoint, char *path, size_t size) {
    char folder[RC_FOLDER_SIZE];
    if (rc_endpoint_path(endpoint))
        snprintf(path, size, "%s.log", rc_endpoint_path(endpoint));
    else if (rc_endpoint_folder(folder, NULL))
        snprintf(path, size, "%s/tcp-%s.log", folder, strrchr(endpoint, ':') + 1);
    else
        return -1;
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK, 0600);
    struct stat status;
    if (fd < 0 ||
        (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid()))
        return fd;
    close(fd);
    return -1;
}

/* The starter's stderr is often its stdout too, and someone waits for the end of that. */
static void leave_parent(void *context, const char *endpoint) {
    struct stat status;
    if (isatty(STDERR_FILENO) || (fstat(STDERR_FILENO, &status) == 0 &&
                                  (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))) {
        char path[RC_ENDPOINT_SIZE];
        int fd = open_log(endpoint, path, sizeof path);
        rc_log("process %d logs to %s from here on", getpid(), fd < 0 ? "/dev/null" : path);
        dup2(fd < 0 ? STDOUT_FILENO : fd, STDERR_FILENO);
        if (fd >= 0)
            close(fd);
    }
    tell_parent(context, endpoint);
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

static bool is_relative(const char *endpoint) {
    const char *path = endpoint ? rc_endpoint_path(endpoint) : NULL;
    return path && *path != '/';
}

static void detach(int keep, const rc_server_options *server) {
    setsid();
    int nothing = open("/dev/null", O_RDWR);
    if (nothing >= 0) {
        dup2(nothing, STDIN_FILENO);
        dup2(nothing, STDOUT_FILENO);
    }
    close_inherited(keep);
    /* The starter's folder could not be unmounted. Only a relative endpoint needs it. */
    if (!is_relative(server->endpoint) && !is_relative(server->metrics) && chdir("/") != 0)
        rc_log("cannot leave the working directory: %s", strerror(errno));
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
            detach(ready[1], &server);
        else
            prctl(PR_SET_PDEATHSIG, SIGTERM);
        server.on_ready = detached ? leave_parent : tell_parent;
        server.context = &ready[1];
        exit(run(engine, &server));
    }
    close(ready[1]);
    char byte;
    bool started = read(ready[0], &byte, 1) == 1;
    close(ready[0]);
    if (!started)
        waitpid(child, NULL, 0);
    return started ? child : -1;
}
