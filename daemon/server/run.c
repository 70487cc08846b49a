#include "daemon/server/run.h"

#include "daemon/server/session.h"

#include <stdlib.h>

/* The order runs on into the next epoch, so that its first batches are ready in time. */
static void order_next_step(rc_session *session, rc_slot *slot) {
    rc_wire_seek *order = &session->run.order;
    rc_step step = rc_step_at(&session->stride, order->position);
    if (step.count == 0) {
        order->epoch++;
        order->position = 0;
        step = rc_step_at(&session->stride, 0);
    }
    slot->fill.seed = order->seed;
    slot->fill.epoch = order->epoch;
    slot->fill.first = step.first;
    slot->fill.count = step.count;
    slot->position = order->position;
    order->position = step.next;
}

static void order_frames(rc_run *run, rc_slot *slot) {
    slot->fill.frames = slot->frames = run->get.frames;
    slot->fill.count = run->get.frame_count;
    slot->position = 0;
    run->get.frames = NULL;
    run->wants_slots = false;
}

/* All free slots go out together: the client returns them in bulk so that this is one burst. */
void rc_run_refill(rc_session *session) {
    rc_run *run = &session->run;
    rc_fill *fills = NULL, **end = &fills;
    for (rc_slot *slot; run->wants_slots && (slot = rc_slots_claim(&session->slots));) {
        slot->run = run->number;
        if (run->get.frames)
            order_frames(run, slot);
        else
            order_next_step(session, slot);
        *end = &slot->fill;
        end = &slot->fill.next;
    }
    if (fills)
        rc_worker_submit(session->worker, fills);
}

bool rc_run_discard(rc_session *session, rc_fill *fills) {
    bool current = false;
    for (rc_fill *next; fills; fills = next) {
        next = fills->next;
        rc_slot *slot = &session->slots.slots[fills->slot];
        current |= slot->run == session->run.number;
        rc_slot_filled(slot);
        rc_slots_discard(&session->slots, slot);
    }
    return current;
}

static bool start_run(rc_session *session, uint32_t number, rc_error *error) {
    if (number <= session->run.number)
        return rc_fail(error, RC_ERROR_PROTOCOL, "run %u does not come after run %u", number,
                       session->run.number);
    rc_run_discard(session, rc_worker_recall(session->worker));
    free(session->run.get.frames);
    session->run = (rc_run){.number = number, .wants_slots = true};
    return true;
}

bool rc_run_seek(rc_session *session, const rc_wire_seek *order, rc_error *error) {
    if (order->epoch > RC_MAX_EPOCH || order->position > session->stride.samples)
        return rc_fail(error, RC_ERROR_PROTOCOL, "SEEK names an epoch or position out of range");
    if (!start_run(session, order->run, error))
        return false;
    session->run.order = *order;
    return true;
}

bool rc_run_get(rc_session *session, rc_wire_get *list, rc_error *error) {
    if (list->frame_count < 1 || list->frame_count > session->stride.batch_size)
        return rc_fail(error, RC_ERROR_PROTOCOL, "GET takes from 1 to batch_size frames");
    if (!start_run(session, list->run, error))
        return false;
    session->run.get = *list;
    list->frames = NULL;
    return true;
}

bool rc_run_measure(rc_session *session, uint32_t run, rc_error *error) {
    if (!start_run(session, run, error))
        return false;
    session->run.wants_slots = false;
    session->run.wants_stats = true;
    if (!session->measuring)
        rc_worker_measure(session->worker);
    session->measuring = true;
    return true;
}
