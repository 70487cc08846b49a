/* What the Python extension needs of a loader beyond robocached.h. None of it is exported. */
#pragma once

#include "client/c/robocached.h"

/* The loader's whole place in the order. The daemon keeps none that the client could not resend. */
typedef struct rc_cursor {
    uint64_t seed, epoch, position;
    bool just_loaded; /* it came from a saved state, and nothing has been read since */
} rc_cursor;

rc_cursor rc_cursor_get(const rc_loader *loader);
void rc_cursor_set(rc_loader *loader, rc_cursor cursor);

/* All that decides the order, besides the cursor. */
typedef struct rc_order_key {
    uint64_t episodes, weights; /* hashes */
    bool shuffle;
    bool knows_weights; /* a daemon of 0.1 does not tell them */
} rc_order_key;

/* rc_save_state in two steps, of which the second needs no loader. */
rc_order_key rc_order_key_get(const rc_loader *loader);
void rc_state_print(rc_cursor cursor, rc_order_key key, char state[RC_STATE_SIZE]);

/* Whether this process is a forked child of the one that the loader belongs to. */
bool rc_is_inherited(const rc_loader *loader);

/* Makes an inherited host loader this process's own, and ends its batches and forms. Its next call
 * connects as it would after the daemon's death, so to the same spec and the same data. */
bool rc_adopt(rc_loader *loader, rc_error *error);
