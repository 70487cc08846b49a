#include "daemon/base/log.h"

#include "daemon/base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static bool muted;

void rc_log_mute(void) {
    muted = true;
}

void rc_log(const char *format, ...) {
    if (muted)
        return;
    char message[2560], line[4 * sizeof message + 32];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    time_t now = time(NULL);
    struct tm utc;
    size_t at = strftime(line, sizeof line, "%FT%TZ ", gmtime_r(&now, &utc));
    rc_escape_controls(message, line + at, sizeof line - at - 1);
    at = strlen(line);
    line[at++] = '\n';
    fwrite(line, 1, at, stderr);
}

double rc_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
