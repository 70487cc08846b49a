#include "daemon/server/slots.h"

#include <assert.h>
#include <stdlib.h>

bool rc_slots_open(rc_slots *slots, uint32_t count, rc_error *error) {
    slots->slots = calloc(count, sizeof *slots->slots);
    slots->free = calloc(count, sizeof *slots->free);
    if (!slots->slots || !slots->free)
        return rc_fail_memory(error);
    slots->count = slots->free_count = count;
    for (uint32_t i = 0; i < count; i++) {
        slots->slots[i].fill.slot = i;
        slots->free[i] = count - 1 - i;
    }
    return true;
}

static void empty(rc_slot *slot) {
    free(slot->fill.payload);
    free(slot->anchors);
    slot->fill = (rc_fill){.slot = slot->fill.slot};
    slot->anchors = NULL;
}

void rc_slots_close(rc_slots *slots) {
    for (uint32_t i = 0; i < slots->count; i++)
        empty(&slots->slots[i]);
    free(slots->slots);
    free(slots->free);
    *slots = (rc_slots){0};
}

uint32_t rc_slots_count(const rc_slots *slots, rc_slot_state state) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < slots->count; i++)
        count += slots->slots[i].state == state;
    return count;
}

static void move(rc_slot *slot, rc_slot_state from, rc_slot_state to) {
    assert(slot->state == from);
    (void)from;
    slot->state = to;
}

static void set_free(rc_slots *slots, rc_slot *slot, rc_slot_state from) {
    move(slot, from, RC_SLOT_FREE);
    empty(slot);
    assert(slots->free_count < slots->count);
    slots->free[slots->free_count++] = slot->fill.slot;
}

rc_slot *rc_slots_claim(rc_slots *slots) {
    if (slots->free_count == 0)
        return NULL;
    rc_slot *slot = &slots->slots[slots->free[--slots->free_count]];
    move(slot, RC_SLOT_FREE, RC_SLOT_FILLING);
    return slot;
}

void rc_slot_filled(rc_slot *slot) {
    move(slot, RC_SLOT_FILLING, RC_SLOT_READY);
}

rc_wire_loan rc_slot_lend(rc_slot *slot) {
    move(slot, RC_SLOT_READY, RC_SLOT_ON_LOAN);
    slot->samples = slot->fill.count;
    return (rc_wire_loan){slot->fill.slot, ++slot->generation};
}

void rc_slots_discard(rc_slots *slots, rc_slot *slot) {
    set_free(slots, slot, RC_SLOT_READY);
}

bool rc_slots_return(rc_slots *slots, rc_wire_loan loan, rc_error *error) {
    rc_slot *slot = loan.slot < slots->count ? &slots->slots[loan.slot] : NULL;
    if (!slot || slot->state != RC_SLOT_ON_LOAN || slot->generation != loan.generation)
        return rc_fail(error, RC_ERROR_PROTOCOL, "slot %u of generation %u is not on loan",
                       loan.slot, loan.generation);
    set_free(slots, slot, RC_SLOT_ON_LOAN);
    return true;
}
