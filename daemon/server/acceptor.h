/* Every connection to the daemon is accepted here, ZeroMQ's too. Left to itself ZeroMQ admits any
 * number, buffers any number of frames of one message, and without a free descriptor it aborts on
 * ipc and spins on tcp. It has no hooks for that, so this file defines accept4 and recv for the
 * whole program.
 *
 * 1. When too many connections have no session to protect them, the oldest is shut down. So silent
 *    ones neither pile up nor lock anyone out.
 * 2. A few descriptors are kept in reserve, so that a client can still be told that there are none.
 *    Beyond those, connections are closed at once.
 * 3. A connection is shut down when it sends RC_LARGEST_MESSAGE bytes without ending a message.
 *
 * A process has one acceptor. Any thread may call these. */
#ifndef RC_SERVER_ACCEPTOR_H
#define RC_SERVER_ACCEPTOR_H

#include "proto/error.h"

#include <stdint.h>

/* The sender is told nothing, so this lies above the protocol's own limit. */
enum { RC_LARGEST_MESSAGE = 32 << 20 };

/* Fails unless there are enough descriptors to start libuv and ZeroMQ, which would abort. */
bool rc_acceptor_open(rc_error *error);
void rc_acceptor_close(void);

/* Fails while connections live on the reserve. */
bool rc_acceptor_check_room(rc_error *error);

/* From now on accept4 on this socket means rc_acceptor_accept. */
void rc_acceptor_take_over(int listener);

/* A descriptor that does not block; or -1, and the caller goes back to waiting. */
int rc_acceptor_accept(int listener);

/* Closes one of those, never while another thread is shutting it down. */
void rc_acceptor_hang_up(int fd);

/* Starts the count of rule 3 anew. */
void rc_acceptor_message_ended(int fd);

/* Names one connection, even after its descriptor has been reused. Zeroed, it names none. */
typedef struct rc_ticket {
    int fd;
    uint64_t number;
} rc_ticket;

rc_ticket rc_acceptor_protect(int fd);
void rc_acceptor_unprotect(rc_ticket ticket);

#endif
