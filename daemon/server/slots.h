/* The one state machine that owns a client's slots. Only the loop thread calls it.
 *
 *   FREE --rc_slots_claim--> FILLING --rc_slot_filled--> READY --rc_slot_lend--> ON_LOAN
 *     ^                                                    |                        |
 *     +------------------ rc_slots_discard ----------------+------ rc_slots_return -+
 *
 * 1. Kernels write a slot only while it is FILLING, and only then does the worker touch its fill.
 * 2. A slot is READY only after its kernels have ended.
 * 3. A loan ends only when the client names its slot and generation. No timeout ends one.
 * 4. The generation grows with every loan, so a late or repeated return cannot end a later one. */
#pragma once

#include "daemon/engine/feed.h"

typedef enum rc_slot_state {
    RC_SLOT_FREE,
    RC_SLOT_FILLING,
    RC_SLOT_READY,
    RC_SLOT_ON_LOAN
} rc_slot_state;

typedef struct rc_slot {
    rc_fill fill;
    rc_slot_state state;
    uint32_t generation;
    uint32_t run;            /* that it is filled for */
    uint32_t samples;        /* of its last loan */
    uint64_t position;       /* of its step */
    rc_wire_anchor *anchors; /* owned; behind `fill.anchors` */
} rc_slot;

/* Starts out zeroed, and may be closed in that state. */
typedef struct rc_slots {
    rc_slot *slots;
    uint32_t *free; /* a stack */
    uint32_t count, free_count;
} rc_slots;

bool rc_slots_open(rc_slots *slots, uint32_t count, rc_error *error);
void rc_slots_close(rc_slots *slots); /* once the worker has ended */

uint32_t rc_slots_count(const rc_slots *slots, rc_slot_state state);

rc_slot *rc_slots_claim(rc_slots *slots); /* NULL if none is free */
void rc_slot_filled(rc_slot *slot);
rc_wire_loan rc_slot_lend(rc_slot *slot);
void rc_slots_discard(rc_slots *slots, rc_slot *slot);
bool rc_slots_return(rc_slots *slots, rc_wire_loan loan, rc_error *error);
