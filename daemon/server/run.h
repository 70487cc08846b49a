/* Turns a session's requests into orders for its worker. Only the loop thread calls it. */
#ifndef RC_SERVER_RUN_H
#define RC_SERVER_RUN_H

#include "daemon/engine/feed.h"

struct rc_session;

/* What the client has last asked for: an order from some position on, one list of frames, or the
 * statistics. */
typedef struct rc_run {
    uint32_t number;
    bool wants_slots, wants_stats;
    rc_wire_seek order; /* moves on as slots are claimed */
    rc_wire_get get;    /* owns its frames until a slot does */
} rc_run;

/* Each ends the run before it. The second takes the frames out of `list`. */
bool rc_run_seek(struct rc_session *session, const rc_wire_seek *order, rc_error *error);
bool rc_run_get(struct rc_session *session, rc_wire_get *list, rc_error *error);
bool rc_run_measure(struct rc_session *session, uint32_t run, rc_error *error);

/* Has the worker fill the free slots, if the run wants any. */
void rc_run_refill(struct rc_session *session);

/* Frees their slots. Returns whether any of them belonged to the current run. */
bool rc_run_discard(struct rc_session *session, rc_fill *fills);

#endif
