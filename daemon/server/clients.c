#include "daemon/server/clients.h"

#include "daemon/base/log.h"
#include "daemon/server/descriptors.h"

/* Each has a thread that is stuck in a read, or about to end. */
enum { MOST_ENDING = 1024 };

static unsigned count_sessions(const rc_clients *clients, rc_session_state state) {
    unsigned count = 0;
    for (const rc_session *session = clients->first; session; session = session->next)
        count += session->state == state;
    return count;
}

unsigned rc_clients_count(const rc_clients *clients) {
    return count_sessions(clients, RC_SESSION_OPENING) +
           count_sessions(clients, RC_SESSION_SERVING);
}

rc_session *rc_clients_find(const rc_clients *clients, const rc_peer *peer) {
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
    if (count_sessions(clients, RC_SESSION_ENDING) >= MOST_ENDING)
        return rc_fail(error, RC_ERROR_RESOURCE,
                       "the reads of %d earlier clients have not ended; does a disk hang?",
                       MOST_ENDING);
    /* Those that are opening have yet to make their slots. */
    return rc_descriptors_check(RC_SPARE_DESCRIPTORS + count_sessions(clients, RC_SESSION_OPENING),
                                error);
}

bool rc_clients_admit(rc_clients *clients, const rc_arrival *arrival, rc_error *error) {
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
