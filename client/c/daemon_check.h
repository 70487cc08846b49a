/* Whether a daemon understands this loader, and opens the files that this process would. */
#pragma once

#include "proto/wire.h"

typedef enum rc_daemon_fit {
    RC_DAEMON_FITS,
    RC_DAEMON_MAY_FIT, /* the user's own, with another view, as under systemd: the files decide */
    RC_DAEMON_DOES_NOT_FIT
} rc_daemon_fit;

/* Before OPEN, from the JSON of its REPORT. */
rc_daemon_fit rc_judge_daemon(const rc_wire_open *request, const char *report);

/* After OPEN, for every daemon. */
bool rc_check_daemon(const rc_wire_open *request, const rc_wire_opened *opened,
                     const char *endpoint, rc_error *error);
