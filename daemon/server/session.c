#include "daemon/server/session.h"

#include "daemon/base/file_calls.h"
#include "daemon/base/log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Longer than a tick, so that one sees each new call while it is young. */
static const double stuck_after_seconds = 0.5;

static bool check_lifeline(rc_session *session, rc_error *error) {
    const rc_wire_open *request = &session->request;
    if (request->token && !rc_lifelines_claim(&session->services->lifelines, request->token))
        return rc_fail(error, RC_ERROR_CONNECTION, "the lifeline does not lead to this daemon");
    return request->token || request->delivery == RC_DELIVER_PAYLOADS ||
           rc_fail(error, RC_ERROR_USAGE, "mapped slots need an ipc endpoint and its lifeline");
}

bool rc_session_open(rc_services *services, const rc_arrival *arrival, uint64_t number,
                     rc_session **opened, rc_error *error) {
    rc_session *session = calloc(1, sizeof *session);
    if (!session)
        return rc_fail_memory(error);
    session->services = services;
    session->peer = arrival->peer;
    session->sender = rc_router_sender(&services->router, arrival);
    session->number = number;
    snprintf(session->label, sizeof session->label, "client %" PRIu64, number);
    void *copy = session->request_bytes = malloc(arrival->size);
    rc_message message;
    bool ok = copy ? rc_message_decode(memcpy(copy, arrival->bytes, arrival->size), arrival->size,
                                       &message, error)
                   : rc_fail_memory(error);
    if (ok)
        session->request = message.open;
    ok = ok && check_lifeline(session, error) &&
         rc_worker_start(services->engine, &session->request, session->label, &services->wake,
                         &session->worker, error);
    if (!ok) {
        rc_session_free(session);
        return false;
    }
    if (*session->sender.key)
        rc_log("%s: has the key of %s", session->label, session->sender.key);
    *opened = session;
    return true;
}

void rc_session_free(rc_session *session) {
    if (session->worker)
        rc_worker_free(session->worker);
    rc_slots_close(&session->slots);
    free(session->run.get.anchors);
    free(session->request_bytes);
    free(session);
}

void rc_session_end(rc_session *session, const rc_error *error) {
    if (session->state == RC_SESSION_ENDING)
        return;
    session->state = RC_SESSION_ENDING;
    if (error)
        rc_router_send_error(&session->services->router, &session->peer, 0, error);
    rc_log("%s: %s", session->label, error ? error->message : "left");
    rc_worker_stop(session->worker);
}

static void send_or_end(rc_session *session, const rc_message *message, void *payload) {
    if (!rc_router_send(&session->services->router, &session->peer, message, payload,
                        session->slot_bytes))
        rc_session_end(session, NULL);
}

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

static void order_anchors(rc_session_run *run, rc_slot *slot) {
    slot->fill.anchors = slot->anchors = run->get.anchors;
    slot->fill.count = run->get.anchor_count;
    slot->position = 0;
    run->get.anchors = NULL;
    run->wants_slots = false;
}

/* All free slots go out together: the client returns them in bulk so that this is one burst. */
static void refill(rc_session *session) {
    rc_session_run *run = &session->run;
    rc_fill *fills = NULL, **end = &fills;
    for (rc_slot *slot; run->wants_slots && (slot = rc_slots_claim(&session->slots));) {
        slot->run = run->number;
        if (run->get.anchors)
            order_anchors(run, slot);
        else
            order_next_step(session, slot);
        *end = &slot->fill;
        end = &slot->fill.next;
    }
    if (fills)
        rc_worker_submit(session->worker, fills);
}

/* Frees their slots. Returns whether any of them belonged to the current run. */
static bool discard(rc_session *session, rc_fill *fills) {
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

/* Ends the run before it. */
static bool start_run(rc_session *session, uint32_t number, rc_error *error) {
    if (number <= session->run.number)
        return rc_fail(error, RC_ERROR_PROTOCOL, "run %u does not come after run %u", number,
                       session->run.number);
    discard(session, rc_worker_take_back(session->worker));
    free(session->run.get.anchors);
    session->run = (rc_session_run){.number = number, .wants_slots = true};
    return true;
}

static bool start_seek(rc_session *session, const rc_wire_seek *order, rc_error *error) {
    if (order->epoch > RC_MAX_EPOCH || order->position > session->stride.samples)
        return rc_fail(error, RC_ERROR_PROTOCOL, "SEEK names an epoch or position out of range");
    if (!start_run(session, order->run, error))
        return false;
    session->run.order = *order;
    return true;
}

static bool start_get(rc_session *session, rc_wire_get *list, rc_error *error) {
    if (list->anchor_count < 1 || list->anchor_count > session->stride.batch_size)
        return rc_fail(error, RC_ERROR_PROTOCOL, "GET takes from 1 to batch_size frames");
    if (!start_run(session, list->run, error))
        return false;
    session->run.get = *list;
    list->anchors = NULL;
    return true;
}

static bool start_measure(rc_session *session, uint32_t run, rc_error *error) {
    if (!start_run(session, run, error))
        return false;
    session->run.wants_slots = false;
    session->run.wants_stats = true;
    if (!session->measuring)
        rc_worker_measure(session->worker);
    session->measuring = true;
    return true;
}

static bool take_credit(rc_session *session, const rc_wire_credit *credit, rc_error *error) {
    uint64_t samples = 0;
    for (uint32_t i = 0; i < credit->loan_count; i++) {
        if (!rc_slots_return(&session->slots, credit->loans[i], error))
            return false;
        samples += session->slots.slots[credit->loans[i].slot].samples;
    }
    rc_account_credit(&session->account, rc_worker_meter(session->worker), samples,
                      1e-9 * (double)credit->waited_ns);
    return true;
}

/* Credit bounds the queue only if the client reads what it returns. */
static bool check_unread(rc_session *session, rc_error *error) {
    unsigned unread = rc_router_unread(&session->services->router, &session->peer);
    return unread <= session->slots.count + RC_MOST_UNREAD ||
           rc_fail(error, RC_ERROR_PROTOCOL, "the client asks for more, with %u messages unread",
                   unread);
}

static bool obey(rc_session *session, rc_message *message, rc_error *error) {
    bool serving = session->state == RC_SESSION_SERVING;
    if (serving && message->type == RC_MESSAGE_SEEK)
        return start_seek(session, &message->seek, error);
    if (serving && message->type == RC_MESSAGE_GET)
        return start_get(session, &message->get, error);
    if (serving && message->type == RC_MESSAGE_MEASURE)
        return start_measure(session, message->measure.run, error);
    if (serving && message->type == RC_MESSAGE_CREDIT)
        return take_credit(session, &message->credit, error);
    return rc_fail(error, RC_ERROR_PROTOCOL, "a message of type %d is out of turn", message->type);
}

void rc_session_receive(rc_session *session, rc_message *message) {
    rc_error error;
    if (message->type == RC_MESSAGE_CLOSE)
        rc_session_end(session, NULL);
    else if (check_unread(session, &error) && obey(session, message, &error))
        refill(session);
    else
        rc_session_end(session, &error);
}

static void start_serving(rc_session *session, const rc_feed *feed) {
    const rc_wire_open *request = &session->request;
    rc_message message = {RC_MESSAGE_OPENED, .opened = *rc_feed_description(feed)};
    message.opened.on_demand = session->services->on_demand;
    session->stride = (rc_stride){message.opened.samples, request->batch_size, request->rank,
                                  request->world, request->drop_last};
    session->slot_bytes = message.opened.slot_bytes;
    session->state = RC_SESSION_SERVING;
    rc_account_start(&session->account, rc_worker_meter(session->worker));
    rc_error error;
    if (rc_slots_open(&session->slots, message.opened.slots, &error) &&
        (request->delivery == RC_DELIVER_PAYLOADS ||
         rc_lifelines_send_fd(&session->services->lifelines, request->token, rc_feed_ring_fd(feed),
                              &error)))
        send_or_end(session, &message, NULL);
    else
        rc_session_end(session, &error);
}

static void send_batches(rc_session *session, rc_fill *fills) {
    for (rc_fill *next; fills; fills = next) {
        next = fills->next;
        rc_slot *slot = &session->slots.slots[fills->slot];
        rc_slot_filled(slot);
        if (slot->run != session->run.number || session->state != RC_SESSION_SERVING) {
            rc_slots_discard(&session->slots, slot);
            continue;
        }
        rc_message message = {
            RC_MESSAGE_BATCH,
            .batch = {slot->run, rc_slot_lend(slot), fills->count, fills->epoch, slot->position}};
        session->account.figures.batches++;
        session->account.figures.samples += fills->count;
        void *payload = fills->payload;
        fills->payload = NULL;
        send_or_end(session, &message, payload);
    }
}

static void fail_run(rc_session *session, const rc_error *error) {
    rc_log("%s: %s", session->label, error->message);
    rc_router_send_error(&session->services->router, &session->peer, session->run.number, error);
}

/* The run stops where it failed, so no later batch can hide the gap. The client may start anew. */
static void fail_fills(rc_session *session, rc_fill *fills, const rc_error *error) {
    if (discard(session, fills)) {
        discard(session, rc_worker_take_back(session->worker));
        session->run.wants_slots = false;
        fail_run(session, error);
    }
    rc_worker_resume(session->worker);
}

static void send_stats(rc_session *session, const rc_measured *measured) {
    rc_message message = {RC_MESSAGE_STATS, .stats = {session->run.number, measured->json}};
    session->measuring = false;
    if (session->run.wants_stats && measured->json)
        send_or_end(session, &message, NULL);
    else if (session->run.wants_stats)
        fail_run(session, &measured->error);
}

bool rc_session_advance(rc_session *session) {
    rc_worker_news news = rc_worker_look(session->worker);
    if (news.ended) {
        rc_session_end(session, news.error);
        return false;
    }
    if (session->state == RC_SESSION_OPENING && news.feed)
        start_serving(session, news.feed);
    if (session->state != RC_SESSION_SERVING)
        return true;
    send_batches(session, news.filled);
    if (news.failed)
        fail_fills(session, news.failed, news.error);
    if (session->state == RC_SESSION_SERVING && news.measured)
        send_stats(session, news.measured);
    if (session->state == RC_SESSION_SERVING)
        refill(session);
    return true;
}

bool rc_session_tick(rc_session *session) {
    if (session->state == RC_SESSION_ENDING)
        return false;
    rc_message message = {.type = RC_MESSAGE_ALIVE};
    bool is_awaited = session->state == RC_SESSION_OPENING || session->measuring;
    if (is_awaited) {
        const rc_progress *progress = rc_worker_progress(session->worker);
        message.alive.done = progress->done;
        message.alive.total = progress->total;
    }
    is_awaited |= rc_slots_count(&session->slots, RC_SLOT_FILLING) > 0;
    /* Any thread's call may be what the worker waits for, behind a lock or in the pool. */
    char path[PATH_MAX];
    if (is_awaited && !rc_worker_has_run(session->worker) &&
        rc_file_call_overdue(stuck_after_seconds, path))
        message.alive.stuck_on = path;
    /* Without a lifeline, only a failed send shows that a client has died. */
    bool due = is_awaited || !session->request.token;
    /* Any message proves as much, and those to a stopped client must not pile up. */
    if (due && rc_router_unread(&session->services->router, &session->peer) == 0)
        send_or_end(session, &message, NULL);
    return due;
}

rc_figures rc_session_figures(const rc_session *session) {
    return rc_account_figures(&session->account, rc_worker_meter(session->worker));
}
