/* A daemon's report, for people. */
#ifndef RC_COMMANDS_STATUS_TABLE_H
#define RC_COMMANDS_STATUS_TABLE_H

#include "daemon/base/pen.h"

void rc_status_table(rc_pen *pen, FILE *out, const json_t *report);

#endif
