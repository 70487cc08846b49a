#include "daemon/server/dispatch.h"

#include "daemon/base/text.h"
#include "daemon/server/report.h"

#include <stdlib.h>

static bool send_report(rc_clients *clients, const rc_peer *peer, rc_error *error) {
    json_t *report = rc_report_make(clients);
    char *text = json_dumps(report, JSON_COMPACT);
    json_decref(report);
    if (!text)
        return rc_fail_memory(error);
    rc_router_send(&clients->services.router, peer,
                   &(rc_message){RC_MESSAGE_REPORT, .report = {text}}, NULL, 0);
    free(text);
    return true;
}

static bool answer_without_session(rc_clients *clients, const rc_arrival *arrival,
                                   rc_message_type type, rc_error *error) {
    if (type == RC_MESSAGE_OPEN)
        return rc_clients_admit(clients, arrival, error);
    if (type == RC_MESSAGE_STATUS)
        return send_report(clients, &arrival->peer, error);
    return type == RC_MESSAGE_CLOSE ||
           rc_fail(error, RC_ERROR_CONNECTION,
                   "the daemon does not know this loader; it may have been restarted");
}

static bool decode(const rc_arrival *arrival, rc_message *message, rc_error *error) {
    if (arrival->size > RC_MAX_REQUEST_BYTES)
        return rc_fail(error, RC_ERROR_PROTOCOL, "a message has %zu bytes, but the limit is %s",
                       arrival->size, rc_size_text(RC_MAX_REQUEST_BYTES).text);
    /* Decoded first, so that a later version is named whatever its parts are. */
    return rc_message_decode(arrival->bytes, arrival->size, message, error) &&
           (!arrival->has_more_parts ||
            rc_fail(error, RC_ERROR_PROTOCOL, "a client's message must be one frame"));
}

void rc_dispatch(rc_clients *clients, const rc_arrival *arrival) {
    rc_router *router = &clients->services.router;
    rc_session *session = rc_clients_find(clients, &arrival->peer);
    /* One who asks and does not read gets no more answers. */
    if (!session && rc_router_unread(router, &arrival->peer) >= RC_MOST_UNREAD)
        return;
    rc_message message = {0};
    rc_error error;
    bool ok = decode(arrival, &message, &error);
    if (ok && session)
        rc_session_receive(session, &message);
    else if (session)
        rc_session_end(session, &error);
    else if (!ok || !answer_without_session(clients, arrival, message.type, &error))
        rc_router_send_error(router, &arrival->peer, 0, &error);
    rc_message_release(&message);
}
