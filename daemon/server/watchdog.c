#include "daemon/server/watchdog.h"

#include "daemon/base/log.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { GRACE_SECONDS = 3 };

static struct {
    sigset_t signals;
    int fd;
    atomic_int signal, status;
} watchdog;

static void *watch(void *unused) {
    (void)unused;
    int number = SIGTERM;
    sigwait(&watchdog.signals, &number);
    watchdog.signal = number;
    eventfd_write(watchdog.fd, 1);
    sleep(GRACE_SECONDS);
    /* The log may lie on the very disk that hangs. */
    signal(SIGALRM, SIG_DFL);
    alarm(1);
    rc_log("exiting, though some work has not ended after %d s", GRACE_SECONDS);
    _exit(watchdog.status);
}

bool rc_watchdog_start(rc_error *error) {
    sigemptyset(&watchdog.signals);
    sigaddset(&watchdog.signals, SIGTERM);
    sigaddset(&watchdog.signals, SIGINT);
    pthread_sigmask(SIG_SETMASK, &watchdog.signals, NULL);
    pthread_t thread;
    watchdog.fd = eventfd(0, EFD_CLOEXEC);
    int fault = watchdog.fd < 0 ? errno : pthread_create(&thread, NULL, watch, NULL);
    if (watchdog.fd < 0 || fault)
        return rc_fail(error, RC_ERROR_RESOURCE, "cannot start a thread: %s", strerror(fault));
    pthread_detach(thread);
    return true;
}

int rc_watchdog_fd(void) {
    return watchdog.fd;
}

int rc_watchdog_signal(void) {
    return watchdog.signal;
}

void rc_watchdog_arm(int status) {
    watchdog.status = status;
    kill(getpid(), SIGTERM);
}
