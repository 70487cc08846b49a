#include "daemon/server/slots.h"

#include <criterion/criterion.h>

static rc_wire_loan lend_one(rc_slots *slots) {
    rc_slot *slot = rc_slots_claim(slots);
    cr_assert(slot);
    cr_assert_not(rc_slots_return(slots, (rc_wire_loan){slot->fill.slot, slot->generation}, NULL),
                  "a slot that is being filled is not on loan");
    rc_slot_filled(slot);
    return rc_slot_lend(slot);
}

Test(slots, only_the_current_loan_frees_a_slot) {
    rc_slots slots = {0};
    cr_assert(rc_slots_open(&slots, 1, NULL));
    rc_wire_loan first = lend_one(&slots);
    cr_assert_null(rc_slots_claim(&slots));
    cr_assert(rc_slots_return(&slots, first, NULL));
    cr_assert_not(rc_slots_return(&slots, first, NULL));

    rc_wire_loan second = lend_one(&slots);
    cr_assert(second.slot == first.slot && second.generation != first.generation);
    cr_assert_not(rc_slots_return(&slots, first, NULL));
    cr_assert_not(rc_slots_return(&slots, (rc_wire_loan){1, second.generation}, NULL));
    cr_assert_null(rc_slots_claim(&slots));
    cr_assert(rc_slots_return(&slots, second, NULL));
    cr_assert_not_null(rc_slots_claim(&slots));
    rc_slots_close(&slots);
}
