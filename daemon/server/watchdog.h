/* A thread that takes SIGTERM and SIGINT, and ends the process if it does not then end by itself:
 * a worker may be stuck in a read, or the driver in its teardown. A process has one. */
#pragma once

#include "proto/error.h"

/* Call it before any other thread has started, so that they all leave the signals to it. */
bool rc_watchdog_start(rc_error *error);

/* It becomes readable when one of the signals has come, and then this names it. */
int rc_watchdog_fd(void);
int rc_watchdog_signal(void);

/* Starts the countdown without a signal. If that runs out, the process exits with `status`. */
void rc_watchdog_arm(int status);
