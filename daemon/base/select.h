/* Order statistics by quickselect. Both reorder `values`, which are at least one and not NaN. */
#pragma once

#include <stdint.h>

/* Returns the value of that rank, with none larger before it and none smaller after. */
double rc_select_rank(double *values, int64_t count, int64_t rank);

double rc_median(double *values, int64_t count);
