/* A daemon's report, for people. */
#ifndef RC_COMMANDS_STATUS_TABLE_H
#define RC_COMMANDS_STATUS_TABLE_H

#include "daemon/base/string_builder.h"

void rc_status_table(rc_builder *builder, FILE *out, const json_t *report);

#endif
