/* What a command says on stderr: messages, and on a terminal a progress bar below them. Any thread
 * may call these. */
#pragma once

#include "proto/error.h"

struct rc_progress;

enum { RC_EXIT_OK = 0, RC_EXIT_FAULT = 1, RC_EXIT_USAGE = 2 };

static inline int rc_exit_status(const rc_error *error) {
    return error->status == RC_ERROR_USAGE ? RC_EXIT_USAGE : RC_EXIT_FAULT;
}

/* One line that starts with "robocached: ". Control characters are escaped. */
void rc_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Says the error, and returns the exit status for it. */
int rc_say_error(const rc_error *error);

/* Follows `progress` until rc_bar_stop, which leaves no trace. There is one bar at a time. */
void rc_bar_start(const char *label, const struct rc_progress *progress);
void rc_bar_stop(void);
