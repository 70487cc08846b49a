/* Asking the daemon for batches or statistics, and returning batches. */
#include "client/c/connection.h"

#include <stdlib.h>
#include <string.h>

/* A fence has no descriptor to wait on. Behind a mere copy it passes sooner than a sleep ends. */
enum { FENCE_SPIN_NS = 500000, FENCE_POLL_MS = 1 };

/* ZeroMQ would take a child's messages and deliver none. */
static bool check_process(const rc_loader *loader, rc_error *error) {
    return !rc_is_inherited(loader) ||
           rc_fail(error, RC_ERROR_USAGE,
                   "this loader was opened before a fork; the child must open its own");
}

static bool check_can_borrow(const rc_loader *loader, rc_error *error) {
    if (!check_process(loader, error))
        return false;
    return loader->held < loader->description->slots ||
           rc_fail(error, RC_ERROR_USAGE,
                   "all %u slots are held; release a batch first, or open the loader with more",
                   loader->description->slots);
}

/* What a call wants of the daemon, in a form that can be put to its successor too. */
typedef struct request {
    rc_message_type type; /* SEEK, GET or MEASURE */
    rc_wire_batch expected;
    rc_wire_anchor *anchors;
    rc_batch *batch;
    bool refused; /* its run has failed, but the connection is sound */
} request;

static bool start_run(rc_loader *loader, request *wanted, rc_error *error) {
    bool goes_on = wanted->type == RC_MESSAGE_SEEK && loader->in_order;
    uint32_t run = wanted->expected.run = goes_on ? loader->run : ++loader->run;
    if (goes_on)
        return true;
    const rc_cursor *cursor = &loader->cursor;
    rc_message message = {.type = wanted->type};
    loader->in_order = wanted->type == RC_MESSAGE_SEEK;
    if (loader->in_order)
        message.seek = (rc_wire_seek){run, cursor->seed, cursor->epoch, cursor->position};
    else if (wanted->type == RC_MESSAGE_GET)
        message.get = (rc_wire_get){run, wanted->expected.count, wanted->anchors};
    else
        message.measure.run = run;
    return rc_link_send(&loader->link, &message, error);
}

static bool give_credit(rc_loader *loader, bool starving, rc_error *error) {
    rc_message message = {.type = RC_MESSAGE_CREDIT};
    if (!rc_client_ring_collect(loader->ring, starving, &message.credit, error))
        return false;
    message.credit.waited_ns = loader->waited_ns;
    return message.credit.loan_count == 0 || rc_link_send(&loader->link, &message, error);
}

static bool read_batch(rc_loader *loader, rc_incoming *incoming, request *wanted, rc_error *error) {
    const rc_wire_batch *got = &incoming->message.batch, *expected = &wanted->expected;
    bool current = got->run == expected->run;
    if (incoming->message.type != RC_MESSAGE_BATCH ||
        (current && (got->epoch != expected->epoch || got->position != expected->position ||
                     got->count != expected->count || wanted->type == RC_MESSAGE_MEASURE)))
        return rc_fail(error, RC_ERROR_PROTOCOL, "the daemon did not send the batch that is next");
    return rc_client_ring_accept(loader->ring, got, current, zmq_msg_data(&incoming->payload),
                                 zmq_msg_size(&incoming->payload), &wanted->batch, error);
}

/* What earlier runs have left on the way is passed over. */
static bool read_answer(rc_loader *loader, rc_incoming *incoming, request *wanted,
                        rc_error *error) {
    if (incoming->message.type == RC_MESSAGE_STATS) {
        loader->stats = loader->stats ? loader->stats : strdup(incoming->message.stats.json);
        return loader->stats || rc_fail_memory(error);
    }
    if (incoming->message.type != RC_MESSAGE_ERROR)
        return read_batch(loader, incoming, wanted, error);
    const rc_wire_error *fault = &incoming->message.error;
    if (fault->run != wanted->expected.run)
        return true;
    loader->in_order = false;
    wanted->refused = true;
    return rc_fail(error, (rc_status)fault->status, "%s", fault->message);
}

static int slice_ms(const rc_loader *loader, int64_t waited_ns) {
    if (loader->ring->in_state[RC_BATCH_DRAINING] == 0)
        return RC_WAIT_SLICE_MS;
    return waited_ns < FENCE_SPIN_NS ? 0 : FENCE_POLL_MS;
}

static bool await_answer(rc_loader *loader, request *wanted, rc_error *error) {
    bool wants_batch = wanted->type != RC_MESSAGE_MEASURE, ok = true;
    /* Since the first look that found nothing. */
    for (int64_t since = 0, waited = 0; ok && (wants_batch ? !wanted->batch : !loader->stats);) {
        rc_incoming incoming;
        if (!give_credit(loader, since > 0, error))
            return false;
        bool owed = !wants_batch || loader->ring->in_state[RC_BATCH_AWAY] > 0;
        ok = rc_link_receive(&loader->link, since ? slice_ms(loader, waited) : 0, owed, &incoming,
                             error) &&
             (!incoming.arrived || read_answer(loader, &incoming, wanted, error));
        if (since) {
            int64_t more = rc_now_ns() - since - waited;
            waited += more;
            loader->waited_ns += wants_batch ? (uint64_t)more : 0;
        } else if (!incoming.arrived) {
            since = rc_now_ns();
        }
        rc_incoming_close(&incoming);
    }
    return ok;
}

static bool ask(rc_loader *loader, request *wanted, int32_t timeout_ms, rc_error *error) {
    rc_waiter_begin(&loader->link.waiter, timeout_ms);
    rc_retire_rings(loader);
    bool ok;
    do
        ok = (loader->ring || rc_connect(loader, error)) && start_run(loader, wanted, error) &&
             await_answer(loader, wanted, error);
    while (!ok && !wanted->refused && rc_recover(loader, error));
    if (ok || wanted->refused)
        loader->losses = 0;
    loader->held += wanted->batch != NULL;
    return ok;
}

rc_status rc_next(rc_loader *loader, int32_t timeout_ms, rc_batch **batch, rc_error *error) {
    rc_error cause;
    rc_step step = rc_step_at(&loader->stride, loader->cursor.position);
    if (step.count == 0) {
        loader->cursor.epoch++;
        loader->cursor.position = 0;
        loader->cursor.just_loaded = false;
        return RC_END_OF_EPOCH;
    }
    request next = {RC_MESSAGE_SEEK, .expected = {.count = step.count,
                                                  .epoch = loader->cursor.epoch,
                                                  .position = loader->cursor.position}};
    bool ok = check_can_borrow(loader, &cause) && ask(loader, &next, timeout_ms, &cause);
    if (ok) {
        *batch = next.batch;
        loader->cursor.position = step.next;
        loader->cursor.just_loaded = false;
    }
    return rc_to_status(ok, &cause, error);
}

static bool get_batch(rc_loader *loader, const rc_frame *frames, size_t count, rc_batch **batch,
                      rc_error *error) {
    if (count < 1 || count > loader->stride.batch_size)
        return rc_fail(error, RC_ERROR_USAGE, "rc_get takes from 1 to %u frames, not %zu",
                       loader->stride.batch_size, count);
    request get = {RC_MESSAGE_GET, .expected.count = (uint32_t)count,
                   .anchors = malloc(count * sizeof *get.anchors)};
    if (!get.anchors)
        return rc_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        get.anchors[i] =
            (rc_wire_anchor){(uint64_t)frames[i].episode_index, (uint64_t)frames[i].frame_index};
    bool ok = ask(loader, &get, RC_FOREVER, error);
    free(get.anchors);
    if (ok)
        *batch = get.batch;
    return ok;
}

rc_status rc_get(rc_loader *loader, const rc_frame *frames, size_t count, rc_batch **batch,
                 rc_error *error) {
    rc_error cause;
    bool ok = check_can_borrow(loader, &cause) && get_batch(loader, frames, count, batch, &cause);
    return rc_to_status(ok, &cause, error);
}

rc_status rc_stats(rc_loader *loader, const char **json, rc_error *error) {
    rc_error cause;
    request measure = {.type = RC_MESSAGE_MEASURE};
    bool ok = loader->stats ||
              (check_process(loader, &cause) && ask(loader, &measure, RC_FOREVER, &cause));
    if (ok)
        *json = loader->stats;
    return rc_to_status(ok, &cause, error);
}

static bool check_held(const rc_batch *batch, rc_error *error) {
    if (!batch || batch->state != RC_BATCH_HELD)
        return rc_fail(error, RC_ERROR_USAGE, "this batch has already been released");
    return check_process(batch->ring->loader, error);
}

static bool release(rc_batch *batch, void *stream, rc_error *error) {
    rc_loader *loader = batch->ring->loader;
    if (!rc_client_ring_release(batch->ring, batch, stream, error))
        return false;
    loader->held--;
    if (batch->ring != loader->ring) {
        rc_retire_rings(loader);
    } else if (!give_credit(loader, false, error)) {
        rc_disconnect(loader); /* it is unknown who has which slot */
        return false;
    }
    return true;
}

rc_status rc_release(rc_batch *batch, void *stream, rc_error *error) {
    rc_error cause;
    return rc_to_status(check_held(batch, &cause) && release(batch, stream, &cause), &cause, error);
}

int32_t rc_batch_size(const rc_batch *batch) {
    return (int32_t)batch->tensors[0].shape[0];
}

const DLTensor *rc_batch_tensor(const rc_batch *batch, const char *name) {
    const rc_wire_opened *description = batch->ring->description;
    for (uint32_t i = 0; batch->state == RC_BATCH_HELD && i < description->tensor_count; i++)
        if (strcmp(description->tensors[i].name, name) == 0)
            return &batch->tensors[i].dl;
    return NULL;
}

static bool copy_tensors(const rc_batch *batch, void *const *destinations, void *stream,
                         rc_error *error) {
    const rc_wire_opened *description = batch->ring->loader->description;
    rc_cuda *gpu = batch->ring->loader->gpu;
    rc_tensor_copy copies[RC_COPIES_A_LAUNCH];
    uint32_t count = 0;
    for (uint32_t i = 0; i < description->tensor_count; i++) {
        rc_tensor_copy copy = {destinations[i], batch->tensors[i].dl.data,
                               rc_tensor_sample_bytes(&description->tensors[i]) *
                                   rc_batch_size(batch)};
        if (copy.to && gpu)
            copies[count++] = copy;
        else if (copy.to)
            memcpy(copy.to, copy.from, copy.bytes);
        if (count == RC_COPIES_A_LAUNCH || (count > 0 && i + 1 == description->tensor_count)) {
            if (!rc_cuda_copy(gpu, copies, count, stream, error))
                return false;
            count = 0;
        }
    }
    return true;
}

rc_status rc_batch_copy(const rc_batch *batch, void *const *destinations, void *stream,
                        rc_error *error) {
    rc_error cause;
    bool ok = check_held(batch, &cause) && copy_tensors(batch, destinations, stream, &cause);
    return rc_to_status(ok, &cause, error);
}
