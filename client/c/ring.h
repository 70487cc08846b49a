/* The client's view of its slots, and the batches that lie in them.
 *
 *   AWAY --accept--> HELD --release--> DRAINING --its fence--> RETURNABLE --collect--> AWAY
 *
 * A host batch, and one that nobody wants any more, goes straight to RETURNABLE.
 *
 * Each connection has a ring of its own, which outlives it until its last batch has been read. */
#pragma once

#include "client/c/gpu.h"
#include "client/c/robocached.h"
#include "proto/wire.h"

typedef enum rc_batch_state {
    RC_BATCH_AWAY, /* with the daemon, or on its way here */
    RC_BATCH_HELD,
    RC_BATCH_DRAINING,
    RC_BATCH_RETURNABLE,
    RC_BATCH_STATES
} rc_batch_state;

typedef struct rc_tensor {
    DLTensor dl;
    int64_t shape[RC_MAX_RANK + 1];
} rc_tensor;

typedef struct rc_client_ring rc_client_ring;

struct rc_batch {
    rc_client_ring *ring;
    rc_batch_state state;
    rc_wire_loan loan;
    rc_tensor *tensors;
};

struct rc_client_ring {
    rc_loader *loader;
    const rc_wire_opened *description;
    char *memory; /* NULL while the ring is spare */
    size_t host_bytes;
    rc_cuda_ring *gpu; /* NULL for host memory */
    bool gets_payloads;
    rc_batch *batches; /* one a slot */
    rc_tensor *forms;  /* followed by each batch's tensors */
    rc_wire_loan *credit;
    uint32_t in_state[RC_BATCH_STATES];
    rc_client_ring *next;
};

/* A spare ring. Its handles last until it is freed, so a stale one is an error and no crash. */
bool rc_client_ring_new(rc_loader *loader, const rc_wire_opened *description, uint32_t batch_size,
                        int32_t device, rc_client_ring **ring, rc_error *error);
void rc_client_ring_free(rc_client_ring *ring, bool inherited);

/* Gives a spare ring its memory: the daemon's `fd`, or with -1 some of its own to copy payloads to.
 * `gpu` is NULL for host memory. */
bool rc_client_ring_map(rc_client_ring *ring, rc_cuda *gpu, int fd, uint64_t bytes,
                        rc_error *error);

/* For a ring whose connection has ended: makes it spare, unless a batch in it is still read. */
void rc_client_ring_retire(rc_client_ring *ring);

/* Takes a slot that the daemon has sent. `*batch` is set only if it is `wanted`. */
bool rc_client_ring_accept(rc_client_ring *ring, const rc_wire_batch *sent, bool wanted,
                           const void *payload, size_t payload_size, rc_batch **batch,
                           rc_error *error);
bool rc_client_ring_release(rc_client_ring *ring, rc_batch *batch, void *stream, rc_error *error);

/* The slots to give back now; often none, so that the daemon can fill many in one burst. A caller
 * that is `starving` has found no batch ready. */
bool rc_client_ring_collect(rc_client_ring *ring, bool starving, rc_wire_credit *credit,
                            rc_error *error);
