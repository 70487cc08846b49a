/* A daemon's report, for people. */
#pragma once

#include "daemon/base/string_builder.h"

void rc_status_table(rc_builder *builder, FILE *out, const json_t *report);
