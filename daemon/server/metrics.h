/* Reports in Prometheus's text format, version 0.0.4. */
#ifndef RC_SERVER_METRICS_H
#define RC_SERVER_METRICS_H

#include <jansson.h>
#include <stdio.h>

/* `reports` is an array, with one for each daemon. The caller checks `out` for errors. */
void rc_metrics_write(FILE *out, const json_t *reports);

#endif
