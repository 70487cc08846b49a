/* What chats, web pages and word processors leave in a spec, and the eye does not see. */
#ifndef RC_SPEC_STRAYS_H
#define RC_SPEC_STRAYS_H

#include <stdbool.h>
#include <stddef.h>

typedef struct rc_stray {
    int line; /* from 1 */
    char advice[160];
} rc_stray;

/* For a text that is not valid YAML: the first stray outside comments and quotes, up to
 * `last_line`. The text is UTF-8, or UTF-16 with a byte-order mark. */
bool rc_stray_in_text(const void *text, size_t size, int last_line, rc_stray *stray);

/* For a UTF-8 value without quotes, which YAML has accepted. Inside a name a wide space is no
 * stray. */
bool rc_stray_in_value(const char *value, rc_stray *stray);

/* The line that the byte at `offset` is on. */
int rc_joined_row_at(const void *text, size_t size, size_t offset);

#endif
