#include "client/c/report.h"

#include "client/c/link.h"

#include <string.h>

bool rc_fetch_report(const rc_report_request *request, char **json, rc_error *error) {
    rc_options options = {.endpoint = request->endpoint,
                          .key = request->key,
                          .server_key = request->server_key,
                          .timeout_ms = request->timeout_ms};
    rc_link link;
    rc_incoming answer = {0};
    bool ok = rc_link_init(&link, &options, error) && rc_link_open(&link, error) &&
              rc_link_send(&link, &(rc_message){.type = RC_MESSAGE_STATUS}, error) &&
              rc_link_await(&link, RC_MESSAGE_REPORT, &answer, error) &&
              ((*json = strdup(answer.message.report.json)) || rc_fail_memory(error));
    rc_incoming_close(&answer);
    rc_link_close(&link, false);
    return ok;
}
