#include "daemon/commands/question.h"

#include "client/c/link.h"

#include <math.h>

static bool read_report(const rc_message *message, const char *endpoint, json_t *reports,
                        rc_error *error) {
    json_t *report =
        message->type == RC_MESSAGE_REPORT ? json_loads(message->report.json, 0, NULL) : NULL;
    json_int_t version = json_integer_value(json_object_get(report, "version"));
    if (version == RC_REPORT_VERSION)
        return json_array_append_new(reports, report) == 0 || rc_fail_memory(error);
    json_decref(report);
    return rc_fail(error, RC_ERROR_PROTOCOL,
                   "the daemon at %s sent a report of version %lld, but this command reads %d",
                   endpoint, (long long)version, RC_REPORT_VERSION);
}

bool rc_question_ask(const rc_question *q, const char *endpoint, json_t *reports, rc_error *error) {
    rc_link link;
    rc_link_init(&link, &(rc_options){.timeout_ms = (int32_t)fmin(ceil(q->timeout * 1000), 1e9)});
    rc_patience_begin(&link.patience, RC_FOREVER);
    snprintf(link.endpoint, sizeof link.endpoint, "%s", endpoint);
    rc_letter letter = {0};
    bool ok = rc_client_keys_read(endpoint, q->key, q->server_key, &link.keys, error) &&
              rc_link_open(&link, error) &&
              rc_link_send(&link, &(rc_message){.type = RC_MESSAGE_STATUS}, error);
    while (ok && !letter.arrived)
        ok = rc_link_receive(&link, RC_WAIT_SLICE_MS, true, &letter, error);
    ok = ok && read_report(&letter.message, endpoint, reports, error);
    rc_letter_close(&letter);
    rc_link_close(&link, false);
    return ok;
}
