/* Reports in Prometheus's text format, version 0.0.4. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* `reports` is an array, with one for each daemon. The caller checks `out` for errors. */
void rc_metrics_write(FILE *out, const json_t *reports);
