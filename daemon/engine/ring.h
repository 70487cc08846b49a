/* The memory of one client's slots. The kernels write it on the device; a client that cannot map it
 * there gets a copy on the host. A ring is never passed on to another client. */
#pragma once

#include "daemon/engine/buffer.h"
#include "proto/wire.h"

/* Starts out zeroed, and may be closed in that state. */
typedef struct rc_ring {
    rc_buffer on_device, on_host;
    rc_delivery delivery;
    uint32_t slots;
    size_t slot_bytes;
} rc_ring;

/* With `slots` 0 it takes as many as suit the batch and the budget. */
bool rc_ring_open(rc_ring *ring, rc_engine *engine, rc_delivery delivery, size_t slot_bytes,
                  uint32_t slots, rc_error *error);
void rc_ring_close(rc_ring *ring);

char *rc_ring_slot(const rc_ring *ring, uint32_t slot); /* on the device */

/* What the client maps, unless it gets frames. */
const rc_shared_memory *rc_ring_mapping(const rc_ring *ring);

/* Queues the copy of a filled slot to where its client reads it, if that is elsewhere. For frames
 * that is a new `*frame`, which the caller frees, after a failure too. */
bool rc_ring_deliver(const rc_ring *ring, rc_queue *queue, uint32_t slot, void **frame,
                     rc_error *error);
