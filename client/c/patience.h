/* How long the client waits for a silent daemon, and the caller's chance to end the wait. */
#ifndef RC_CLIENT_PATIENCE_H
#define RC_CLIENT_PATIENCE_H

#include "client/c/robocached.h"
#include "proto/error.h"

enum { RC_WAIT_SLICE_MS = 100 };

typedef struct rc_patience {
    int32_t limit_ms; /* negative for none */
    int64_t silent_ms;
    int64_t last_call_ms;
    uint64_t done, total;
    rc_wait_callback *on_wait;
    void *context;
} rc_patience;

int64_t rc_now_ms(void);

/* Lets the caller's callback run, if it is due. */
bool rc_patience_check(rc_patience *patience, rc_error *error);

/* Counts a slice of fruitless waiting that began at `since_ms`. When patience runs out the message
 * starts with `what`. */
bool rc_patience_spend(rc_patience *patience, int64_t since_ms, const char *what,
                       const char *endpoint, rc_error *error);

/* Sleeps briefly and spends that. */
bool rc_patience_pause(rc_patience *patience, const char *what, const char *endpoint,
                       rc_error *error);

#endif
