/* Finds the user's daemon for a device, or starts it. */
#pragma once

#include "client/c/lifeline.h"

#include <sys/types.h>

/* Starts out zeroed, and may be closed in that state. */
typedef struct rc_launcher {
    char *program;
    char **environment; /* as it was at first, so that a successor is like the first daemon */
    int32_t device;
    pid_t child;     /* the program, while it has not been seen to exit */
    bool has_failed; /* the last start did */
} rc_launcher;

bool rc_launcher_open(rc_launcher *launcher, const rc_options *options, rc_error *error);
void rc_launcher_close(rc_launcher *launcher);

/* Connects `lifeline`. However many processes call this at once, they end with one daemon. */
bool rc_find_or_start(rc_launcher *launcher, const char *endpoint, rc_waiter *waiter,
                      rc_lifeline *lifeline, rc_error *error);
