#include "daemon/spec/doubts.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define ACCEPTING ". To take it as it is, give "
#define OF_STREAM "the stream '"

const char *const rc_doubt_names[] = {"hidden_padding",      "short_stream",
                                      "undeclared_rotation", "undeclared_increment",
                                      "doubtful_layout",     NULL};

void rc_doubt_error(rc_doubt doubt, const char *stream, rc_error *error, const char *format, ...) {
    char message[sizeof error->message - 256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    rc_error_set(error, RC_ERROR_DATA, "%s" ACCEPTING "%s%.100s%s `accept: [%s]`", message,
                 stream ? OF_STREAM : "the spec", stream ? stream : "", stream ? "'" : "",
                 rc_doubt_names[doubt]);
}

bool rc_doubt_take_apart(rc_error *error, rc_doubt *doubt, rc_short_text *stream) {
    char *line = strstr(error->message, ACCEPTING);
    const char *list = line ? strrchr(line, '[') : NULL;
    for (*doubt = 0; list && rc_doubt_names[*doubt]; ++*doubt) {
        if (strncmp(list + 1, rc_doubt_names[*doubt], strlen(rc_doubt_names[*doubt])) != 0)
            continue;
        const char *name = strstr(line, OF_STREAM);
        name = name ? name + strlen(OF_STREAM) : NULL;
        snprintf(stream->text, sizeof stream->text, "%.*s",
                 name ? (int)(strrchr(line, '\'') - name) : 0, name ? name : "");
        *line = '\0';
        return true;
    }
    return false;
}
