/* How robocached reports failure: a code for programs and a message for people. */
#ifndef ROBOCACHED_STATUS_H
#define ROBOCACHED_STATUS_H

/* The values travel on the wire and never change. Later releases may add errors, so treat any
 * unknown value as one. */
typedef enum rc_status {
    RC_OK = 0,
    RC_END_OF_EPOCH = 1,      /* no fault: the next call starts the next epoch */
    RC_TIMEOUT = 2,           /* nothing came in time; the call may be repeated */
    RC_INTERRUPTED = 3,       /* the caller's own callback ended the wait */
    RC_ERROR_USAGE = 4,       /* a wrong argument or call order */
    RC_ERROR_SPEC = 5,        /* the spec is wrong */
    RC_ERROR_DATA = 6,        /* a file, dataset or clock is wrong */
    RC_ERROR_STATE = 7,       /* a saved state is damaged or belongs to other episodes */
    RC_ERROR_RESOURCE = 8,    /* out of memory, budget or descriptors */
    RC_ERROR_DEVICE = 9,      /* no such GPU, or CUDA failed */
    RC_ERROR_CONNECTION = 10, /* the daemon is absent, silent or gone */
    RC_ERROR_PROTOCOL = 11    /* the peer sent something that this version cannot read */
} rc_status;

/* Owned by the caller. Written only when a call fails. */
typedef struct rc_error {
    rc_status status;
    char message[2048];
} rc_error;

#endif
