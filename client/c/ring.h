/* The client's view of its slots, and the batches that lie in them.
 *
 *   AWAY --accept--> HELD --release--> DRAINING --its fence--> RETURNABLE --collect--> AWAY
 *
 * A host batch, and one that nobody wants any more, goes straight to RETURNABLE. */
#ifndef RC_CLIENT_RING_H
#define RC_CLIENT_RING_H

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

struct rc_batch {
    rc_loader *loader;
    rc_batch_state state;
    rc_wire_loan loan;
    rc_tensor *tensors;
};

/* Starts out zeroed, and may be closed in that state. */
typedef struct rc_client_ring {
    const rc_wire_opened *description;
    rc_cuda *gpu; /* NULL for host memory; not owned */
    char *memory;
    size_t host_bytes;
    bool gets_frames;
    rc_batch *batches; /* one a slot */
    rc_tensor *forms;  /* followed by each batch's tensors */
    rc_wire_loan *credit;
    uint32_t in_state[RC_BATCH_STATES];
} rc_client_ring;

/* `fd` is the daemon's ring, or -1 where batches come as frames. Close it after a failure too. */
bool rc_client_ring_open(rc_client_ring *ring, rc_loader *loader, const rc_wire_opened *description,
                         const rc_options *options, rc_cuda *gpu, int fd, rc_error *error);
void rc_client_ring_close(rc_client_ring *ring);

/* Takes an announced slot. `*batch` is set only if it is `wanted`. */
bool rc_client_ring_accept(rc_client_ring *ring, const rc_wire_batch *announced, bool wanted,
                           const void *payload, size_t payload_size, rc_batch **batch,
                           rc_error *error);
bool rc_client_ring_release(rc_client_ring *ring, rc_batch *batch, void *stream, rc_error *error);

/* The slots to give back now; often none, so that the daemon can fill many in one burst. */
bool rc_client_ring_collect(rc_client_ring *ring, rc_wire_credit *credit, rc_error *error);

#endif
