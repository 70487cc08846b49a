#include "client/c/waiter.h"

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

void rc_waiter_begin(rc_waiter *waiter, int32_t timeout_ms) {
    waiter->timeout_ms = timeout_ms;
    waiter->begun_ms = waiter->last_call_ms = rc_now_ms();
}

int rc_waiter_slice(const rc_waiter *waiter, int most_ms) {
    if (waiter->timeout_ms < 0)
        return most_ms;
    int64_t left = waiter->begun_ms + waiter->timeout_ms - rc_now_ms();
    return left <= 0 ? 0 : left < most_ms ? (int)left : most_ms;
}

bool rc_waiter_check(rc_waiter *waiter, rc_error *error) {
    if (rc_waiter_slice(waiter, 1) == 0)
        return rc_fail(error, RC_TIMEOUT, "no batch came within %d ms", waiter->timeout_ms);
    int64_t now = rc_now_ms();
    if (!waiter->on_wait || now - waiter->last_call_ms < RC_WAIT_SLICE_MS)
        return true;
    waiter->last_call_ms = now;
    return waiter->on_wait(waiter->context, waiter->done, waiter->total) ||
           rc_fail(error, RC_INTERRUPTED, "the wait was interrupted");
}

bool rc_waiter_count_silence(rc_waiter *waiter, int64_t since_ms, const char *what,
                             const char *endpoint, rc_error *error) {
    /* A slice that took far longer means that this process was stopped, not the daemon. */
    int64_t waited = rc_now_ms() - since_ms, longest = 4 * (int64_t)RC_WAIT_SLICE_MS;
    waiter->silent_ms += waited < longest ? waited : longest;
    if (waiter->limit_ms < 0 || waiter->silent_ms < waiter->limit_ms)
        return rc_waiter_check(waiter, error);
    waiter->silent_ms = 0;
    return rc_fail(error, RC_ERROR_CONNECTION, "%s %s after %g s", what, endpoint,
                   waiter->limit_ms / 1000.0);
}

bool rc_waiter_sleep(rc_waiter *waiter, const char *what, const char *endpoint, rc_error *error) {
    int64_t start = rc_now_ms();
    poll(NULL, 0, rc_waiter_slice(waiter, PAUSE_MS));
    return rc_waiter_count_silence(waiter, start, what, endpoint, error);
}
