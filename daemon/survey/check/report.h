/* What `check` prints. */
#pragma once

#include "daemon/survey/check/check.h"

/* Samples, tensors, streams and memory, as far as they are known. */
void rc_check_print_summary(rc_check *check, int batch_size, FILE *out);

/* Without `all`, only so many faults of a kind. Returns the number of warnings. */
size_t rc_check_print_findings(rc_check *check, bool all, FILE *out);
