#include "daemon/base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

void rc_log(const char *format, ...) {
    char message[2560], line[4 * sizeof message + 32];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    time_t now = time(NULL);
    struct tm utc;
    size_t at = strftime(line, sizeof line, "%FT%TZ ", gmtime_r(&now, &utc));
    for (const char *c = message; *c; c++) {
        unsigned char byte = (unsigned char)*c;
        if (byte < 0x20 || byte == 0x7f)
            at += (size_t)snprintf(line + at, sizeof line - at, "\\x%02x", byte);
        else
            line[at++] = *c;
    }
    line[at++] = '\n';
    fwrite(line, 1, at, stderr);
}

double rc_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
