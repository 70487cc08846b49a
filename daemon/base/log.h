/* The daemon's log: one line an event, on stderr. */
#pragma once

#include <stdbool.h>

/* Control characters are escaped, so a name from a user's file cannot forge or hide a line. A line
 * that stderr has no room for is dropped and counted, so a reader that stalls stops nothing. */
void rc_log(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* For an event that others can repeat at will: true once a second at most. `last` starts at 0. */
bool rc_log_is_due(double *last);

/* For a command that speaks for itself. Call it before starting any thread. */
void rc_log_mute(void);

/* On a monotonic clock. */
double rc_seconds(void);
