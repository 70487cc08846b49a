#include "client/c/patience.h"

#include <poll.h>
#include <time.h>

enum { PAUSE_MS = 10 };

int64_t rc_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

int64_t rc_now_ms(void) {
    return rc_now_ns() / 1000000;
}

void rc_patience_begin(rc_patience *patience, int32_t timeout_ms) {
    patience->timeout_ms = timeout_ms;
    patience->begun_ms = patience->last_call_ms = rc_now_ms();
}

int rc_patience_slice(const rc_patience *patience, int most_ms) {
    if (patience->timeout_ms < 0)
        return most_ms;
    int64_t left = patience->begun_ms + patience->timeout_ms - rc_now_ms();
    return left <= 0 ? 0 : left < most_ms ? (int)left : most_ms;
}

bool rc_patience_check(rc_patience *patience, rc_error *error) {
    if (rc_patience_slice(patience, 1) == 0)
        return rc_fail(error, RC_TIMEOUT, "no batch came within %d ms", patience->timeout_ms);
    int64_t now = rc_now_ms();
    if (!patience->on_wait || now - patience->last_call_ms < RC_WAIT_SLICE_MS)
        return true;
    patience->last_call_ms = now;
    return patience->on_wait(patience->context, patience->done, patience->total) ||
           rc_fail(error, RC_INTERRUPTED, "the wait was interrupted");
}

bool rc_patience_spend(rc_patience *patience, int64_t since_ms, const char *what,
                       const char *endpoint, rc_error *error) {
    /* A slice that took far longer means that this process was stopped, not the daemon. */
    int64_t waited = rc_now_ms() - since_ms, longest = 4 * (int64_t)RC_WAIT_SLICE_MS;
    patience->silent_ms += waited < longest ? waited : longest;
    if (patience->limit_ms < 0 || patience->silent_ms < patience->limit_ms)
        return rc_patience_check(patience, error);
    patience->silent_ms = 0;
    return rc_fail(error, RC_ERROR_CONNECTION, "%s %s after %g s", what, endpoint,
                   patience->limit_ms / 1000.0);
}

bool rc_patience_pause(rc_patience *patience, const char *what, const char *endpoint,
                       rc_error *error) {
    int64_t start = rc_now_ms();
    poll(NULL, 0, rc_patience_slice(patience, PAUSE_MS));
    return rc_patience_spend(patience, start, what, endpoint, error);
}
