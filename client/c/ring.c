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
              description->tensor_count > 0 &&
              slot_bytes <= description->ring_bytes / description->slots;
    for (uint32_t i = 0; ok && i < description->tensor_count; i++) {
        const rc_wire_tensor *tensor = &description->tensors[i];
        ok = tensor->offset <= slot_bytes &&
             rc_tensor_sample_bytes(tensor) <= (slot_bytes - tensor->offset) / batch_size;
    }
    return ok || rc_fail(error, RC_ERROR_PROTOCOL, "the daemon's tensors do not fit its slots");
}

static bool map_host(rc_client_ring *ring, int fd, rc_error *error) {
    size_t bytes = ring->description->ring_bytes;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return rc_fail(error, RC_ERROR_RESOURCE, "cannot map %zu bytes of slots: %s", bytes,
                       strerror(errno));
    ring->memory = memory;
    ring->host_bytes = bytes;
    return true;
}

static void describe(rc_tensor *tensors, const rc_wire_opened *description,
                     const rc_options *options, char *slot) {
    DLDevice device = {kDLCPU, 0};
    if (options->device != RC_HOST)
        device = (DLDevice){kDLCUDA, options->device};
    for (uint32_t i = 0; i < description->tensor_count; i++) {
        const rc_wire_tensor *wire = &description->tensors[i];
        rc_tensor *tensor = &tensors[i];
        tensor->dl = (DLTensor){.data = slot ? slot + wire->offset : NULL,
                                .device = device,
                                .ndim = wire->rank + 1,
                                .dtype = dlpack_type((rc_dtype)wire->dtype),
                                .shape = tensor->shape};
        tensor->shape[0] = options->batch_size;
        for (int axis = 0; axis < wire->rank; axis++)
            tensor->shape[axis + 1] = (int64_t)wire->shape[axis];
    }
}

bool rc_client_ring_open(rc_client_ring *ring, rc_loader *loader, const rc_wire_opened *description,
                         const rc_options *options, rc_cuda *gpu, int fd, rc_error *error) {
    *ring = (rc_client_ring){.description = description, .gpu = gpu, .gets_frames = fd < 0};
    if (!check_description(description, (uint32_t)options->batch_size, error))
        return false;
    size_t slots = description->slots, tensors = description->tensor_count;
    ring->batches = calloc(slots, sizeof *ring->batches);
    ring->credit = calloc(slots, sizeof *ring->credit);
    ring->forms = calloc((slots + 1) * tensors, sizeof *ring->forms);
    if (!ring->batches || !ring->credit || !ring->forms)
        return rc_fail_memory(error);
    if (gpu ? !rc_cuda_attach(gpu, fd, description->ring_bytes, description->slots, &ring->memory,
                              error)
            : !map_host(ring, fd, error))
        return false;
    describe(ring->forms, description, options, NULL);
    for (size_t slot = 0; slot < slots; slot++) {
        rc_batch *batch = &ring->batches[slot];
        *batch = (rc_batch){.loader = loader, .tensors = ring->forms + (slot + 1) * tensors};
        describe(batch->tensors, description, options,
                 ring->memory + slot * description->slot_bytes);
    }
    ring->in_state[RC_BATCH_AWAY] = description->slots;
    return true;
}

void rc_client_ring_close(rc_client_ring *ring) {
    if (ring->host_bytes)
        munmap(ring->memory, ring->host_bytes);
    free(ring->batches);
    free(ring->credit);
    free(ring->forms);
    *ring = (rc_client_ring){0};
}

static void move(rc_client_ring *ring, rc_batch *batch, rc_batch_state to) {
    ring->in_state[batch->state]--;
    ring->in_state[batch->state = to]++;
}

bool rc_client_ring_accept(rc_client_ring *ring, const rc_wire_batch *announced, bool wanted,
                           const void *payload, size_t payload_size, rc_batch **accepted,
                           rc_error *error) {
    const rc_wire_opened *description = ring->description;
    uint32_t slot = announced->loan.slot;
    if (slot >= description->slots || ring->batches[slot].state != RC_BATCH_AWAY ||
        payload_size != (ring->gets_frames ? description->slot_bytes : 0))
        return rc_fail(error, RC_ERROR_PROTOCOL, "the daemon announced slot %u out of turn", slot);
    rc_batch *batch = &ring->batches[slot];
    batch->loan = announced->loan;
    move(ring, batch, RC_BATCH_RETURNABLE);
    if (!wanted)
        return true;
    char *memory = ring->memory + slot * description->slot_bytes;
    if (ring->gets_frames && !ring->gpu)
        memcpy(memory, payload, payload_size);
    else if (ring->gets_frames && !rc_cuda_upload(ring->gpu, memory, payload, payload_size, error))
        return false;
    for (uint32_t i = 0; i < description->tensor_count; i++)
        batch->tensors[i].shape[0] = announced->count;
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

bool rc_client_ring_collect(rc_client_ring *ring, rc_wire_credit *credit, rc_error *error) {
    const uint32_t *in = ring->in_state;
    rc_batch *end = ring->batches + ring->description->slots;
    *credit = (rc_wire_credit){.loans = ring->credit};
    if (in[RC_BATCH_RETURNABLE] + in[RC_BATCH_DRAINING] < in[RC_BATCH_AWAY])
        return true;
    for (rc_batch *batch = ring->batches; in[RC_BATCH_DRAINING] && batch < end; batch++) {
        bool passed = false;
        if (batch->state == RC_BATCH_DRAINING &&
            !rc_cuda_check_fence(ring->gpu, batch->loan.slot, &passed, error))
            return false;
        if (passed)
            move(ring, batch, RC_BATCH_RETURNABLE);
    }
    /* The low-water mark: half of the slots that the caller does not hold. */
    if (in[RC_BATCH_RETURNABLE] < in[RC_BATCH_AWAY] + in[RC_BATCH_DRAINING])
        return true;
    for (rc_batch *batch = ring->batches; batch < end; batch++) {
        if (batch->state == RC_BATCH_RETURNABLE) {
            credit->loans[credit->loan_count++] = batch->loan;
            move(ring, batch, RC_BATCH_AWAY);
        }
    }
    return true;
}
