/* The plain connections of one listener, on the loop. */
#ifndef RC_SERVER_CALLERS_H
#define RC_SERVER_CALLERS_H

#include "daemon/server/listener.h"

#include <uv.h>

typedef struct rc_callers rc_callers;

/* The start of the owner's own struct, which is allocated zeroed and freed after the hang-up. */
typedef struct rc_caller {
    uv_poll_t poll;
    int fd;
    rc_callers *group;
    struct rc_caller *next;
} rc_caller;

typedef struct rc_caller_kind {
    size_t size;
    void (*on_arrival)(rc_caller *caller); /* starts `poll`, or hangs up */
    void (*on_hang_up)(rc_caller *caller); /* optional */
} rc_caller_kind;

/* Starts out zeroed, and may be closed in that state. */
struct rc_callers {
    rc_listener listener;
    uv_poll_t poll;
    const rc_caller_kind *kind; /* NULL unless it listens */
    rc_caller *first;
};

bool rc_callers_open(rc_callers *callers, uv_loop_t *loop, const char *endpoint,
                     const rc_caller_kind *kind, rc_error *error);
void rc_callers_close(rc_callers *callers);

void rc_caller_hang_up(rc_caller *caller);

#endif
