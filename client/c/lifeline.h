/* The client's end of the Unix connection beside an ipc endpoint. */
#pragma once

#include "client/c/waiter.h"

typedef struct rc_lifeline {
    int fd;         /* -1 without one */
    uint64_t token; /* 0 until the daemon has answered */
} rc_lifeline;

/* One attempt, or the rest of one that failed. If no daemon is there it succeeds and leaves `token`
 * at 0. A daemon that has answered does not exit for idleness while the lifeline lasts. */
bool rc_lifeline_connect(rc_lifeline *lifeline, const char *endpoint, rc_waiter *waiter,
                         rc_error *error);

/* The descriptor that the daemon has sent ahead of OPENED. */
bool rc_lifeline_take_fd(const rc_lifeline *lifeline, int *fd, rc_error *error);

bool rc_lifeline_has_ended(const rc_lifeline *lifeline);
void rc_lifeline_close(rc_lifeline *lifeline);

/* Whether a daemon listens at this ipc endpoint. It does not wait. */
bool rc_is_listening(const char *endpoint);
