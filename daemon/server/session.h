/* One client's side of the conversation in docs/protocol.md. Only the loop thread calls it. */
#pragma once

#include "daemon/server/account.h"
#include "daemon/server/lifelines.h"
#include "daemon/server/router.h"
#include "daemon/server/slots.h"
#include "daemon/server/worker.h"

/* What the server lends its sessions. */
typedef struct rc_services {
    rc_engine *engine;
    rc_router router;
    rc_lifelines lifelines;
    uv_async_t wake; /* signalled when any worker has news */
    bool on_demand;
} rc_services;

typedef enum rc_session_state {
    RC_SESSION_OPENING,
    RC_SESSION_SERVING,
    RC_SESSION_ENDING /* its client is no longer heard, and its worker is winding up */
} rc_session_state;

/* What the client has last asked for: an order from some position on, one list of anchors, or the
 * statistics. */
typedef struct rc_session_run {
    uint32_t number;
    bool wants_slots, wants_stats;
    rc_wire_seek order; /* moves on as slots are claimed */
    rc_wire_get get;    /* owns its anchors until a slot does */
} rc_session_run;

typedef struct rc_session {
    rc_services *services;
    rc_peer peer;
    rc_sender sender;
    uint64_t number;
    char label[32];
    rc_session_state state;
    void *request_bytes; /* that `request` points into */
    rc_wire_open request;
    rc_worker *worker;
    rc_slots slots;
    rc_stride stride;
    size_t slot_bytes;
    rc_session_run run;
    bool measuring; /* the worker owes the statistics, perhaps to a run that has ended */
    rc_account account;
    struct rc_session *next;
} rc_session;

/* `arrival` holds a valid OPEN. */
bool rc_session_open(rc_services *services, const rc_arrival *arrival, uint64_t number,
                     rc_session **session, rc_error *error);

/* It may take the lists out of `message`. */
void rc_session_receive(rc_session *session, rc_message *message);

/* Acts on the worker's news. Returns false when the session is over and may be freed. */
bool rc_session_advance(rc_session *session);

/* Tells a client that is waiting that the daemon lives, and finds out whether the client does.
 * Returns false if there is no need to, until the next message or news. */
bool rc_session_tick(rc_session *session);

rc_figures rc_session_figures(const rc_session *session);

/* Sends `error` to the client, unless it is NULL. */
void rc_session_end(rc_session *session, const rc_error *error);
void rc_session_free(rc_session *session);
