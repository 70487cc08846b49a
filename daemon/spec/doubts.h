/* Doubts: what could be served, but may well be wrong. Each is refused until the spec mends or
 * accepts it. */
#pragma once

#include "daemon/base/text.h"
#include "proto/error.h"

typedef enum rc_doubt {
    RC_DOUBT_HIDDEN_PADDING,
    RC_DOUBT_SHORT_STREAM,
    RC_DOUBT_UNDECLARED_ROTATION,
    RC_DOUBT_UNDECLARED_INCREMENT,
    RC_DOUBT_DOUBTFUL_LAYOUT
} rc_doubt;

/* As a spec writes them, in the order of rc_doubt, and then NULL. */
extern const char *const rc_doubt_names[];

/* A set of them, with a bit for each. */
typedef unsigned rc_doubts;

static inline rc_doubts rc_doubt_bit(rc_doubt doubt) {
    return 1U << doubt;
}

static inline bool rc_doubts_have(rc_doubts doubts, rc_doubt doubt) {
    return (doubts & rc_doubt_bit(doubt)) != 0;
}

/* An RC_ERROR_DATA. The text names the place and then the line that mends it, and the line that
 * accepts it is added. `stream` is the name of the stream in doubt, or NULL. */
void rc_doubt_error(rc_doubt doubt, const char *stream, rc_error *error, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
#define rc_doubt_fail(...) (rc_doubt_error(__VA_ARGS__), false)

/* If it is such an error, takes the line that accepts it off again. `stream` may come out empty. */
bool rc_doubt_take_apart(rc_error *error, rc_doubt *doubt, rc_short_text *stream);
