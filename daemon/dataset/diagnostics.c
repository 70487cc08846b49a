#include "daemon/dataset/diagnostics.h"

#include <stdarg.h>
#include <stdio.h>

bool rc_warn(rc_diagnostics *diagnostics, rc_error *error, const char *format, ...) {
    char text[sizeof error->message + 64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return !diagnostics ||
           rc_names_add(&diagnostics->warnings, rc_arena_format(diagnostics->arena, "%s", text),
                        diagnostics->arena, error);
}
