#include "proto/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void rc_error_set(rc_error *error, rc_status status, const char *format, ...) {
    if (!error)
        return;
    char message[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    error->status = status;
    memcpy(error->message, message, strlen(message) + 1);
}

void rc_error_prefix(rc_error *error, const char *format, ...) {
    if (!error)
        return;
    char place[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(place, sizeof place, format, arguments);
    va_end(arguments);
    rc_error_set(error, error->status, "%s: %s", place, error->message);
}
