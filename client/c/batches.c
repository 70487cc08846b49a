/* Asking the daemon for batches or statistics, and returning batches. */
#include "client/c/loader.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A fence has no descriptor to wait on. */
enum { FENCE_POLL_MS = 1 };

/* ZeroMQ would take a child's messages and deliver none. */
static bool check_process(const rc_loader *loader, rc_error *error) {
    return loader->process == getpid() ||
           rc_fail(error, RC_ERROR_USAGE,
                   "this loader was opened before a fork; the child must open its own");
}

static bool check_can_ask(const rc_loader *loader, rc_error *error) {
    return check_process(loader, error) &&
           (loader->broken.status == RC_OK ||
            rc_fail(error, loader->broken.status, "%s", loader->broken.message));
}

static bool check_can_borrow(const rc_loader *loader, rc_error *error) {
    if (!check_can_ask(loader, error))
        return false;
    return loader->ring.in_state[RC_BATCH_HELD] < loader->description->slots ||
           rc_fail(error, RC_ERROR_USAGE,
                   "all %u slots are held; release a batch first, or open the loader with more",
                   loader->description->slots);
}

/* After a fault of the connection or the GPU it is unknown who has which slot. */
static bool break_off(rc_loader *loader, const rc_error *error) {
    if (error->status != RC_INTERRUPTED)
        loader->broken = *error;
    return false;
}

static bool give_credit(rc_loader *loader, rc_error *error) {
    rc_message message = {.type = RC_MESSAGE_CREDIT};
    return rc_client_ring_collect(&loader->ring, &message.credit, error) &&
           (message.credit.loan_count == 0 || rc_link_send(&loader->link, &message, error));
}

static bool read_batch(rc_loader *loader, rc_letter *letter, const rc_wire_batch *expected,
                       rc_batch **batch, rc_error *error) {
    const rc_wire_batch *got = &letter->message.batch;
    bool current = got->run == expected->run;
    if (letter->message.type != RC_MESSAGE_BATCH ||
        (current && (got->epoch != expected->epoch || got->position != expected->position ||
                     got->count != expected->count)))
        return rc_fail(error, RC_ERROR_PROTOCOL, "the daemon did not send the batch that is next");
    return rc_client_ring_accept(&loader->ring, got, current, zmq_msg_data(&letter->payload),
                                 zmq_msg_size(&letter->payload), batch, error);
}

/* Sets `*batch` if the letter brings it. What earlier runs have left on the way is passed over. */
static bool read_answer(rc_loader *loader, rc_letter *letter, const rc_wire_batch *expected,
                        rc_batch **batch, rc_error *error) {
    if (letter->message.type == RC_MESSAGE_STATS) {
        loader->stats = loader->stats ? loader->stats : strdup(letter->message.stats.json);
        return loader->stats || rc_fail_memory(error);
    }
    if (letter->message.type != RC_MESSAGE_ERROR)
        return read_batch(loader, letter, expected, batch, error) || break_off(loader, error);
    const rc_wire_error *fault = &letter->message.error;
    if (fault->run != expected->run)
        return true;
    loader->in_order = false;
    return rc_fail(error, (rc_status)fault->status, "%s", fault->message);
}

static bool await_batch(rc_loader *loader, rc_wire_batch expected, int32_t timeout_ms,
                        rc_batch **batch, rc_error *error) {
    const uint32_t *in = loader->ring.in_state;
    int64_t start = loader->link.patience.last_call_ms = rc_now_ms();
    rc_batch *found = NULL;
    while (!found) {
        int64_t left = timeout_ms < 0 ? INT32_MAX : start + timeout_ms - rc_now_ms();
        rc_letter letter;
        if (!give_credit(loader, error))
            return break_off(loader, error);
        int slice = in[RC_BATCH_DRAINING] ? FENCE_POLL_MS : RC_WAIT_SLICE_MS;
        int wait_ms = left <= 0 ? 0 : left < slice ? (int)left : slice;
        if (!rc_link_receive(&loader->link, wait_ms, in[RC_BATCH_AWAY] > 0, &letter, error))
            return break_off(loader, error);
        if (!letter.arrived && left <= 0)
            return rc_fail(error, RC_TIMEOUT, "no batch came within %d ms", timeout_ms);
        bool ok = !letter.arrived || read_answer(loader, &letter, &expected, &found, error);
        rc_letter_close(&letter);
        if (!ok)
            return false;
    }
    *batch = found;
    return true;
}

static bool next_batch(rc_loader *loader, rc_step step, int32_t timeout_ms, rc_batch **batch,
                       rc_error *error) {
    rc_place *place = &loader->place;
    if (!loader->in_order) {
        rc_wire_seek seek = {++loader->run, place->seed, place->epoch, place->position};
        if (!rc_link_send(&loader->link, &(rc_message){RC_MESSAGE_SEEK, .seek = seek}, error))
            return false;
        loader->in_order = true;
    }
    rc_wire_batch expected = {.run = loader->run,
                              .count = step.count,
                              .epoch = place->epoch,
                              .position = place->position};
    if (!await_batch(loader, expected, timeout_ms, batch, error))
        return false;
    place->position = step.next;
    loader->just_loaded = false;
    return true;
}

rc_status rc_next(rc_loader *loader, int32_t timeout_ms, rc_batch **batch, rc_error *error) {
    rc_error cause;
    rc_step step = rc_step_at(&loader->stride, loader->place.position);
    if (step.count == 0) {
        loader->place.epoch++;
        loader->place.position = 0;
        loader->just_loaded = false;
        return RC_END_OF_EPOCH;
    }
    bool ok =
        check_can_borrow(loader, &cause) && next_batch(loader, step, timeout_ms, batch, &cause);
    return rc_report(ok, &cause, error);
}

static bool get_batch(rc_loader *loader, const rc_frame *frames, size_t count, rc_batch **batch,
                      rc_error *error) {
    if (count < 1 || count > loader->stride.batch_size)
        return rc_fail(error, RC_ERROR_USAGE, "rc_get takes from 1 to %u frames, not %zu",
                       loader->stride.batch_size, count);
    rc_wire_get get = {++loader->run, (uint32_t)count, malloc(count * sizeof *get.frames)};
    loader->in_order = false;
    if (!get.frames)
        return rc_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        get.frames[i] =
            (rc_wire_frame){(uint64_t)frames[i].episode_index, (uint64_t)frames[i].frame_index};
    bool sent = rc_link_send(&loader->link, &(rc_message){RC_MESSAGE_GET, .get = get}, error);
    free(get.frames);
    return sent && await_batch(loader, (rc_wire_batch){.run = get.run, .count = get.frame_count},
                               RC_FOREVER, batch, error);
}

rc_status rc_get(rc_loader *loader, const rc_frame *frames, size_t count, rc_batch **batch,
                 rc_error *error) {
    rc_error cause;
    bool ok = check_can_borrow(loader, &cause) && get_batch(loader, frames, count, batch, &cause);
    return rc_report(ok, &cause, error);
}

static bool fetch_stats(rc_loader *loader, rc_error *error) {
    rc_wire_batch none = {.run = ++loader->run};
    rc_message message = {RC_MESSAGE_MEASURE, .measure = {none.run}};
    loader->in_order = false;
    loader->link.patience.last_call_ms = rc_now_ms();
    bool ok = rc_link_send(&loader->link, &message, error);
    while (ok && !loader->stats) {
        rc_letter letter;
        rc_batch *batch;
        if (!rc_link_receive(&loader->link, RC_WAIT_SLICE_MS, true, &letter, error))
            return break_off(loader, error);
        ok = !letter.arrived || read_answer(loader, &letter, &none, &batch, error);
        rc_letter_close(&letter);
    }
    return ok;
}

rc_status rc_stats(rc_loader *loader, const char **json, rc_error *error) {
    rc_error cause;
    bool ok = loader->stats || (check_can_ask(loader, &cause) && fetch_stats(loader, &cause));
    if (ok)
        *json = loader->stats;
    return rc_report(ok, &cause, error);
}

static bool check_held(const rc_batch *batch, rc_error *error) {
    if (!batch || batch->state != RC_BATCH_HELD)
        return rc_fail(error, RC_ERROR_USAGE, "this batch has already been released");
    return check_process(batch->loader, error);
}

static bool release(rc_batch *batch, void *stream, rc_error *error) {
    rc_loader *loader = batch->loader;
    return (rc_client_ring_release(&loader->ring, batch, stream, error) &&
            (loader->broken.status != RC_OK || give_credit(loader, error))) ||
           break_off(loader, error);
}

rc_status rc_release(rc_batch *batch, void *stream, rc_error *error) {
    rc_error cause;
    return rc_report(check_held(batch, &cause) && release(batch, stream, &cause), &cause, error);
}

int32_t rc_batch_size(const rc_batch *batch) {
    return (int32_t)batch->tensors[0].shape[0];
}

const DLTensor *rc_batch_tensor(const rc_batch *batch, const char *name) {
    const rc_wire_opened *description = batch->loader->description;
    for (uint32_t i = 0; i < description->tensor_count; i++)
        if (strcmp(description->tensors[i].name, name) == 0)
            return &batch->tensors[i].dl;
    return NULL;
}

static bool copy_tensors(const rc_batch *batch, void *const *destinations, void *stream,
                         rc_error *error) {
    const rc_wire_opened *description = batch->loader->description;
    rc_cuda *gpu = batch->loader->gpu;
    rc_copy copies[RC_COPIES_A_LAUNCH];
    uint32_t count = 0;
    for (uint32_t i = 0; i < description->tensor_count; i++) {
        rc_copy copy = {destinations[i], batch->tensors[i].dl.data,
                        rc_tensor_sample_bytes(&description->tensors[i]) * rc_batch_size(batch)};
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
    return rc_report(ok, &cause, error);
}
