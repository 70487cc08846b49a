#include "daemon/server/clients.h"

#include "daemon/base/log.h"
#include "daemon/base/text.h"
#include "daemon/server/report.h"

#include <stdlib.h>

/* Each has a thread that is stuck in a read, or about to end. */
enum { MOST_ENDING = 1024 };

static unsigned count_sessions(const rc_clients *clients, bool ending) {
    unsigned count = 0;
    for (const rc_session *session = clients->first; session; session = session->next)
        count += (session->state == RC_SESSION_ENDING) == ending;
    return count;
}

unsigned rc_clients_count(const rc_clients *clients) {
    return count_sessions(clients, false);
}

static rc_session *find_session(const rc_clients *clients, const rc_peer *peer) {
    for (rc_session *session = clients->first; session; session = session->next)
        if (session->state != RC_SESSION_ENDING && rc_peer_equal(&session->peer, peer))
            return session;
    return NULL;
}

static bool check_room(const rc_clients *clients, rc_error *error) {
    if (rc_clients_count(clients) >= clients->most)
        return rc_fail(error, RC_ERROR_RESOURCE,
                       "the daemon already has %u clients, which is its --max-clients",
                       clients->most);
    if (count_sessions(clients, true) >= MOST_ENDING)
        return rc_fail(error, RC_ERROR_RESOURCE,
                       "the reads of %d earlier clients have not ended; does a disk hang?",
                       MOST_ENDING);
    return rc_acceptor_check_room(error);
}

static bool admit(rc_clients *clients, const rc_arrival *arrival, rc_error *error) {
    rc_session **end = &clients->first;
    while (*end)
        end = &(*end)->next;
    if (check_room(clients, error) &&
        rc_session_open(&clients->services, arrival, clients->admitted + 1, end, error)) {
        clients->admitted++;
        return true;
    }
    clients->refused++;
    if (rc_log_is_due(&clients->refusal_logged))
        rc_log("refused a client: %s", error->message);
    return false;
}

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
        return admit(clients, arrival, error);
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
    /* Decoded first, so that a later version is named whatever its frames are. */
    return rc_message_decode(arrival->bytes, arrival->size, message, error) &&
           (!arrival->has_more_frames ||
            rc_fail(error, RC_ERROR_PROTOCOL, "a client's message must be one frame"));
}

void rc_clients_receive(rc_clients *clients, const rc_arrival *arrival) {
    rc_router *router = &clients->services.router;
    rc_session *session = find_session(clients, &arrival->peer);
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

void rc_clients_lose_lifeline(rc_clients *clients, uint64_t token) {
    for (rc_session *session = clients->first; session; session = session->next)
        if (session->request.token == token)
            rc_session_end(session, NULL);
}

void rc_clients_advance(rc_clients *clients) {
    for (rc_session **link = &clients->first, *session; (session = *link);) {
        if (rc_session_advance(session)) {
            link = &session->next;
            continue;
        }
        *link = session->next;
        rc_figures figures = rc_session_figures(session);
        rc_figures_add(&clients->departed, &figures);
        rc_session_free(session);
    }
}
