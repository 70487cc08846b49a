#include "client/c/ring.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static DLDataType dlpack_type(rc_dtype dtype) {
    int code = dtype == RC_BOOL            ? RC_DL_BOOL
               : dtype == RC_BFLOAT16      ? kDLBfloat
               : rc_dtype_is_float(dtype)  ? kDLFloat
               : rc_dtype_is_signed(dtype) ? kDLInt
                                           : kDLUInt;
    return (DLDataType){(uint8_t)code, (uint8_t)(8 * rc_dtype_size(dtype)), 1};
}

static bool check_description(const rc_wire_opened *description, uint32_t batch_size,
                              rc_error *error) {
    uint64_t slot_bytes = description->slot_bytes;
    bool ok = description->slots >= 1 && description->slots <= RC_MAX_SLOTS &&
              description->tensor_count > 0;
    for (uint32_t i = 0; ok && i < description->tensor_count; i++) {
        const rc_wire_tensor *tensor = &description->tensors[i];
        ok = tensor->offset <= slot_bytes &&
             rc_tensor_sample_bytes(tensor) <= (slot_bytes - tensor->offset) / batch_size;
    }
    return ok || rc_fail(error, RC_ERROR_PROTOCOL, "the daemon's tensors do not fit its slots");
}

static bool map_host(rc_client_ring *ring, int fd, size_t bytes, rc_error *error) {
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return rc_fail(error, RC_ERROR_RESOURCE, "cannot map %zu bytes of slots: %s", bytes,
                       strerror(errno));
    ring->memory = memory;
    ring->host_bytes = bytes;
    return true;
}

static void describe(rc_tensor *tensors, const rc_wire_opened *description, uint32_t batch_size,
                     int32_t ordinal) {
    DLDevice device = ordinal == RC_HOST ? (DLDevice){kDLCPU, 0} : (DLDevice){kDLCUDA, ordinal};
    for (uint32_t i = 0; i < description->tensor_count; i++) {
        const rc_wire_tensor *wire = &description->tensors[i];
        rc_tensor *tensor = &tensors[i];
        tensor->dl = (DLTensor){.device = device,
                                .ndim = wire->rank + 1,
                                .dtype = dlpack_type((rc_dtype)wire->dtype),
                                .shape = tensor->shape};
        tensor->shape[0] = batch_size;
        for (int axis = 0; axis < wire->rank; axis++)
            tensor->shape[axis + 1] = (int64_t)wire->shape[axis];
    }
}

bool rc_client_ring_new(rc_loader *loader, const rc_wire_opened *description, uint32_t batch_size,
                        int32_t device, rc_client_ring **made, rc_error *error) {
    if (!check_description(description, batch_size, error))
        return false;
    rc_client_ring *ring = malloc(sizeof *ring);
    if (!ring)
        return rc_fail_memory(error);
    size_t slots = description->slots, tensors = description->tensor_count;
    *ring = (rc_client_ring){.loader = loader,
                             .description = description,
                             .batches = calloc(slots, sizeof *ring->batches),
                             .forms = calloc((slots + 1) * tensors, sizeof *ring->forms),
                             .credit = calloc(slots, sizeof *ring->credit),
                             .in_state[RC_BATCH_AWAY] = description->slots};
    if (!ring->batches || !ring->credit || !ring->forms) {
        rc_client_ring_free(ring, false);
        return rc_fail_memory(error);
    }
    describe(ring->forms, description, batch_size, device);
    for (size_t slot = 0; slot < slots; slot++) {
        rc_batch *batch = &ring->batches[slot];
        *batch = (rc_batch){.ring = ring, .tensors = ring->forms + (slot + 1) * tensors};
        describe(batch->tensors, description, batch_size, device);
    }
    *made = ring;
    return true;
}

static void unmap(rc_client_ring *ring, bool inherited) {
    /* Nothing says which stream reads a batch that was never released. */
    rc_cuda_ring_close(ring->gpu, ring->in_state[RC_BATCH_HELD] > 0, inherited);
    if (ring->host_bytes)
        munmap(ring->memory, ring->host_bytes);
    ring->gpu = NULL;
    ring->memory = NULL;
    ring->host_bytes = 0;
}

void rc_client_ring_free(rc_client_ring *ring, bool inherited) {
    unmap(ring, inherited);
    free(ring->batches);
    free(ring->credit);
    free(ring->forms);
    free(ring);
}

static void move(rc_client_ring *ring, rc_batch *batch, rc_batch_state to) {
    ring->in_state[batch->state]--;
    ring->in_state[batch->state = to]++;
}

bool rc_client_ring_map(rc_client_ring *ring, rc_cuda *gpu, int fd, uint64_t bytes,
                        rc_error *error) {
    const rc_wire_opened *description = ring->description;
    if (description->slot_bytes > bytes / description->slots)
        return rc_fail(error, RC_ERROR_PROTOCOL, "the daemon's slots do not fit its ring");
    if (gpu ? !rc_cuda_ring_open(gpu, fd, bytes, description->slots, &ring->gpu, &ring->memory,
                                 error)
            : !map_host(ring, fd, bytes, error)) {
        unmap(ring, false);
        return false;
    }
    ring->gets_payloads = fd < 0;
    for (size_t slot = 0; slot < description->slots; slot++) {
        rc_batch *batch = &ring->batches[slot];
        move(ring, batch, RC_BATCH_AWAY);
        for (uint32_t i = 0; i < description->tensor_count; i++)
            batch->tensors[i].dl.data =
                ring->memory + slot * description->slot_bytes + description->tensors[i].offset;
    }
    return true;
}

bool rc_client_ring_accept(rc_client_ring *ring, const rc_wire_batch *sent, bool wanted,
                           const void *payload, size_t payload_size, rc_batch **accepted,
                           rc_error *error) {
    const rc_wire_opened *description = ring->description;
    uint32_t slot = sent->loan.slot;
    if (slot >= description->slots || ring->batches[slot].state != RC_BATCH_AWAY ||
        payload_size != (ring->gets_payloads ? description->slot_bytes : 0))
        return rc_fail(error, RC_ERROR_PROTOCOL, "the daemon announced slot %u out of turn", slot);
    rc_batch *batch = &ring->batches[slot];
    batch->loan = sent->loan;
    move(ring, batch, RC_BATCH_RETURNABLE);
    if (!wanted)
        return true;
    char *memory = ring->memory + slot * description->slot_bytes;
    if (ring->gets_payloads && !ring->gpu)
        memcpy(memory, payload, payload_size);
    else if (ring->gets_payloads &&
             !rc_cuda_upload(ring->gpu, memory, payload, payload_size, error))
        return false;
    for (uint32_t i = 0; i < description->tensor_count; i++)
        batch->tensors[i].shape[0] = sent->count;
    move(ring, batch, RC_BATCH_HELD);
    *accepted = batch;
    return true;
}

bool rc_client_ring_release(rc_client_ring *ring, rc_batch *batch, void *stream, rc_error *error) {
    /* Without its fence the slot stays held for good, since something may still read it. */
    if (ring->gpu && !rc_cuda_set_fence(ring->gpu, batch->loan.slot, stream, error))
        return false;
    move(ring, batch, ring->gpu ? RC_BATCH_DRAINING : RC_BATCH_RETURNABLE);
    return true;
}

static bool check_fences(rc_client_ring *ring, rc_error *error) {
    rc_batch *end = ring->batches + ring->description->slots;
    for (rc_batch *batch = ring->batches; ring->in_state[RC_BATCH_DRAINING] && batch < end;
         batch++) {
        bool passed = false;
        if (batch->state == RC_BATCH_DRAINING &&
            !rc_cuda_check_fence(ring->gpu, batch->loan.slot, &passed, error))
            return false;
        if (passed)
            move(ring, batch, RC_BATCH_RETURNABLE);
    }
    return true;
}

void rc_client_ring_retire(rc_client_ring *ring) {
    const uint32_t *in = ring->in_state;
    if (ring->memory && !in[RC_BATCH_HELD] && check_fences(ring, NULL) && !in[RC_BATCH_DRAINING])
        unmap(ring, false);
}

bool rc_client_ring_collect(rc_client_ring *ring, bool starving, rc_wire_credit *credit,
                            rc_error *error) {
    const uint32_t *in = ring->in_state;
    rc_batch *end = ring->batches + ring->description->slots;
    *credit = (rc_wire_credit){.loans = ring->credit};
    if (!starving && in[RC_BATCH_RETURNABLE] + in[RC_BATCH_DRAINING] < in[RC_BATCH_AWAY])
        return true;
    if (!check_fences(ring, error))
        return false;
    /* The low-water mark is half of the slots that the caller does not hold. But a trainer that has
     * nothing left to do, on the GPU either, loses nothing by a shorter burst. */
    bool idle = starving && in[RC_BATCH_DRAINING] == 0;
    if (!idle && in[RC_BATCH_RETURNABLE] < in[RC_BATCH_AWAY] + in[RC_BATCH_DRAINING])
        return true;
    for (rc_batch *batch = ring->batches; batch < end; batch++) {
        if (batch->state == RC_BATCH_RETURNABLE) {
            credit->loans[credit->loan_count++] = batch->loan;
            move(ring, batch, RC_BATCH_AWAY);
        }
    }
    return true;
}
