#include "daemon/base/log.h"

#include "daemon/base/text.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MESSAGE_BYTES = 2560, PATIENCE_MS = 100 };

/* A process has one stderr. */
static struct {
    pthread_mutex_t lock;
    bool muted;
    unsigned long lost; /* lines since the last that was written */
} output = {.lock = PTHREAD_MUTEX_INITIALIZER};

void rc_log_mute(void) {
    output.muted = true;
}

/* A pipe that has any room takes PIPE_BUF bytes without blocking. */
static bool write_line(const char *message, int patience_ms) {
    char line[PIPE_BUF];
    time_t now = time(NULL);
    struct tm utc;
    size_t size = strftime(line, sizeof line, "%FT%TZ ", gmtime_r(&now, &utc));
    rc_escape_controls(message, line + size, sizeof line - size);
    size = strlen(line);
    line[size++] = '\n';
    struct pollfd room = {STDERR_FILENO, POLLOUT, 0};
    return poll(&room, 1, patience_ms) == 1 && write(STDERR_FILENO, line, size) == (ssize_t)size;
}

void rc_log(const char *format, ...) {
    if (output.muted)
        return;
    int cause = errno;
    char message[MESSAGE_BYTES], apology[80];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&output.lock);
    snprintf(apology, sizeof apology, "%lu lines are lost, since the log took no more",
             output.lost);
    if (output.lost && write_line(apology, 0))
        output.lost = 0;
    if (output.lost || !write_line(message, PATIENCE_MS))
        output.lost++;
    pthread_mutex_unlock(&output.lock);
    errno = cause;
}

bool rc_log_is_due(double *last) {
    double now = rc_seconds();
    if (*last != 0 && now - *last < 1)
        return false;
    *last = now;
    return true;
}

double rc_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
