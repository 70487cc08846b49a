/* The daemon's sessions: who gets one, and whose message is whose. Only the loop calls it. */
#pragma once

#include "daemon/server/session.h"

typedef struct rc_clients {
    rc_services services;
    unsigned most;
    double started, refusal_logged;
    rc_session *first; /* the oldest; those that are ending too */
    uint64_t admitted, refused;
    rc_figures departed;
} rc_clients;

/* Those that are not ending. */
unsigned rc_clients_count(const rc_clients *clients);

rc_session *rc_clients_find(const rc_clients *clients, const rc_peer *peer); /* or NULL */

/* `arrival` holds a valid OPEN. */
bool rc_clients_admit(rc_clients *clients, const rc_arrival *arrival, rc_error *error);
void rc_clients_lose_lifeline(rc_clients *clients, uint64_t token);

/* Acts on the workers' news, and frees the sessions that are over. */
void rc_clients_advance(rc_clients *clients);
