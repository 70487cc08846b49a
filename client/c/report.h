/* Asking a daemon for its status report, without a loader. */
#pragma once

#include "proto/error.h"

#include <stdint.h>

/* As in rc_options. */
typedef struct rc_report_request {
    const char *endpoint, *key, *server_key;
    int32_t timeout_ms;
} rc_report_request;

/* It takes no lifeline, which would put off an idle exit. The caller frees `*json`. */
bool rc_fetch_report(const rc_report_request *request, char **json, rc_error *error);
