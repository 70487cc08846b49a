#include "daemon/spec/sections.h"

#include <stdarg.h>

const char *const rc_doubt_names[] = {"hidden_padding",      "short_stream",
                                      "undeclared_rotation", "undeclared_increment",
                                      "doubtful_layout",     NULL};

rc_doubts rc_read_doubts(rc_reader *reader, rc_value list) {
    rc_doubts doubts = 0;
    for (size_t i = 0, count = rc_read_list(reader, list); i < count; i++)
        doubts |=
            rc_doubt_bit(rc_read_choice(reader, rc_read_item(reader, list, i), rc_doubt_names, 0));
    return doubts;
}

void rc_doubt_error(rc_doubt doubt, const char *stream, rc_error *error, const char *format, ...) {
    char message[sizeof error->message - 256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    rc_error_set(error, RC_ERROR_DATA, "%s. To take it as it is, give %s%.100s%s `accept: [%s]`",
                 message, stream ? "the stream '" : "the spec", stream ? stream : "",
                 stream ? "'" : "", rc_doubt_names[doubt]);
}
