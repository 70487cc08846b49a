#include "daemon/engine/ring.h"

#include <stdlib.h>
#include <sys/param.h>

/* Half the slots make one burst. On a GPU a burst costs the trainer a turn, and takes some 0.3 ms
 * more than its work, so bursts are longer there; most of all where that takes little memory. */
enum { FEWEST_SLOTS = 4, SHARE_OF_BUDGET = 8 };
enum { CPU_SLOTS = 64, CPU_RING_BYTES = 256 << 20 };
enum { GPU_SLOTS = 32, GPU_RING_BYTES = 1 << 30, SMALL_SLOTS = 256, SMALL_RING_BYTES = 64 << 20 };

static uint32_t suitable_slots(const rc_engine *engine, rc_delivery delivery, size_t slot_bytes) {
    size_t most_slots = CPU_SLOTS, most_bytes = CPU_RING_BYTES, spare = engine->device.spare;
    if (engine->device.backend->is_gpu) {
        most_slots = MIN(MAX(SMALL_RING_BYTES / slot_bytes, GPU_SLOTS), SMALL_SLOTS);
        most_bytes = GPU_RING_BYTES;
    }
    if (delivery != RC_DELIVER_GPU_SLOTS)
        spare = MIN(spare, engine->host.spare);
    size_t fitting = MIN(spare / SHARE_OF_BUDGET, most_bytes) / slot_bytes;
    return (uint32_t)MIN(MAX(fitting, FEWEST_SLOTS), most_slots);
}

static bool open_buffers(rc_ring *ring, rc_engine *engine, rc_error *error) {
    rc_backend *device = engine->device.backend;
    size_t bytes = ring->slots * ring->slot_bytes;
    bool mapped = ring->delivery == (device->is_gpu ? RC_DELIVER_GPU_SLOTS : RC_DELIVER_HOST_SLOTS);
    /* Shared even if nobody maps it: that memory starts zeroed, and the gaps between tensors travel
     * with them. */
    if (!rc_buffer_open(&ring->on_device, engine->device, RC_BUFFER_SHARED, bytes, error))
        return false;
    if (mapped)
        return true;
    bool ok = ring->delivery == RC_DELIVER_PAYLOADS
                  ? rc_buffer_open(&ring->on_host, engine->host, RC_BUFFER_COUNTED, bytes, error)
                  : rc_buffer_open_pinned(&ring->on_host, engine->host, RC_BUFFER_SHARED, device,
                                          bytes, error);
    if (!ok)
        rc_buffer_close(&ring->on_device);
    return ok;
}

bool rc_ring_open(rc_ring *ring, rc_engine *engine, rc_delivery delivery, size_t slot_bytes,
                  uint32_t slots, rc_error *error) {
    *ring = (rc_ring){.delivery = delivery, .slot_bytes = slot_bytes};
    ring->slots = slots ? slots : suitable_slots(engine, delivery, slot_bytes);
    while (!open_buffers(ring, engine, error)) {
        if (slots || ring->slots == 1 || error->status != RC_ERROR_RESOURCE)
            return false;
        ring->slots /= 2;
    }
    return true;
}

void rc_ring_close(rc_ring *ring) {
    rc_buffer_close(&ring->on_host);
    rc_buffer_close(&ring->on_device);
}

char *rc_ring_slot(const rc_ring *ring, uint32_t slot) {
    return (char *)ring->on_device.memory.base + slot * ring->slot_bytes;
}

const rc_shared_memory *rc_ring_mapping(const rc_ring *ring) {
    return ring->on_host.memory.base ? &ring->on_host.memory : &ring->on_device.memory;
}

bool rc_ring_deliver(const rc_ring *ring, rc_queue *queue, uint32_t slot, void **frame,
                     rc_error *error) {
    char *to = ring->on_host.memory.base;
    if (ring->delivery == RC_DELIVER_PAYLOADS) {
        if (!(*frame = to = malloc(ring->slot_bytes)))
            return rc_fail_memory(error);
    } else if (to) {
        to += slot * ring->slot_bytes;
    }
    return !to || ring->on_device.tier.backend->ops->copy(queue, to, rc_ring_slot(ring, slot),
                                                          ring->slot_bytes, error);
}
