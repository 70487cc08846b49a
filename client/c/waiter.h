/* How long the client waits for a silent daemon, and the caller's ways to end the wait. */
#pragma once

#include "client/c/robocached.h"
#include "proto/error.h"

enum { RC_WAIT_SLICE_MS = 100 };

typedef struct rc_waiter {
    int32_t limit_ms;   /* of the daemon's silence; negative for none */
    int32_t timeout_ms; /* of the call that is under way; negative for none */
    int64_t silent_ms;
    int64_t begun_ms, last_call_ms;
    uint64_t done, total;
    rc_wait_callback *on_wait;
    void *context;
} rc_waiter;

int64_t rc_now_ns(void);
int64_t rc_now_ms(void);

/* At the start of each of the caller's calls that may wait. */
void rc_waiter_begin(rc_waiter *waiter, int32_t timeout_ms);

/* How long to sleep next: `most_ms`, or less if the call's time is nearly up. */
int rc_waiter_slice(const rc_waiter *waiter, int most_ms);

/* Fails once the call's time is up, and lets the caller's callback run if it is due. */
bool rc_waiter_check(rc_waiter *waiter, rc_error *error);

/* Counts a slice of fruitless waiting that began at `since_ms`. When the silence reaches its limit
 * the message starts with `what`. */
bool rc_waiter_count_silence(rc_waiter *waiter, int64_t since_ms, const char *what,
                             const char *endpoint, rc_error *error);

/* Sleeps briefly, which counts as silence. */
bool rc_waiter_sleep(rc_waiter *waiter, const char *what, const char *endpoint, rc_error *error);

/* The caller has ended the wait, and a later call can take it up where it stopped. */
static inline bool rc_is_resumable(const rc_error *error) {
    return error->status == RC_TIMEOUT || error->status == RC_INTERRUPTED;
}
