/* Every connection to the daemon is accepted here, ZeroMQ's too. Left to itself ZeroMQ admits any
 * number, and without a free descriptor it aborts on ipc and spins on tcp. It has no hook for that,
 * so this file defines accept4 for the whole program.
 *
 * 1. A connection is a stranger unless a session vouches for it. When there are too many strangers,
 *    the oldest is shut down, so silent ones neither pile up nor lock anyone out.
 * 2. A few descriptors are kept in reserve, so that a client can still be told that there are none.
 *    Beyond those, connections are closed at once.
 *
 * A process has one door. Any thread may call these. */
#ifndef RC_SERVER_DOOR_H
#define RC_SERVER_DOOR_H

#include "proto/error.h"

#include <stdint.h>

/* Fails unless there are enough descriptors to start libuv and ZeroMQ, which would abort. */
bool rc_door_open(rc_error *error);
void rc_door_close(void);

/* Fails while connections live on the reserve. */
bool rc_door_check_room(rc_error *error);

/* From now on accept4 on this socket means rc_door_accept. */
void rc_door_take_over(int listener);

/* A descriptor that does not block; or -1, and the caller goes back to waiting. */
int rc_door_accept(int listener);

/* Closes one of those, never while another thread is showing it out. */
void rc_door_hang_up(int fd);

/* Names one connection, even after its descriptor has been reused. Zeroed, it names none. */
typedef struct rc_ticket {
    int fd;
    uint64_t number;
} rc_ticket;

rc_ticket rc_door_vouch(int fd);
void rc_door_disown(rc_ticket ticket);

#endif
