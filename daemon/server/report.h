/* The daemon's state as JSON, in the form of docs/operating.md. The table of `status` and the
 * metrics are both made from it. */
#pragma once

#include "daemon/server/clients.h"

#include <jansson.h>

/* It takes no lock that a worker holds over a read or a launch. NULL without memory. */
json_t *rc_report_make(const rc_clients *clients);
