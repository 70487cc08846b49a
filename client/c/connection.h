/* The inside of a loader, and its connection to a daemon, which outlasts the daemon's death. */
#pragma once

#include "client/c/bindings.h"
#include "client/c/launcher.h"
#include "client/c/link.h"
#include "client/c/ring.h"
#include "proto/step.h"

#include <sys/types.h>

struct rc_loader {
    pid_t process;
    rc_wire_open request; /* points into `request_bytes` */
    void *request_bytes;
    int32_t device;
    rc_transport transport;
    rc_cuda *gpu;
    rc_launcher launcher; /* has no program if the caller named an endpoint */
    bool may_start_daemon;
    bool uses_own_endpoint; /* that of its release and view, since the default one did not fit */
    bool awaits_report;     /* before it sends OPEN */
    bool is_provisional;    /* if this daemon refuses the data, the loader's own may not */
    rc_link link;
    rc_error loss;   /* unless its status is RC_OK, what ended the last connection */
    unsigned losses; /* of connections, since the last answer */
    int64_t retry_at_ms;

    rc_incoming opened; /* the first, which holds the description */
    const rc_wire_opened *description;
    rc_episode_info *episodes;
    char *stats; /* once they have come */

    rc_client_ring *rings;
    rc_client_ring *ring; /* the connection's; NULL without one */
    uint32_t held;        /* batches, in all rings */
    uint64_t waited_ns;   /* for batches, on this connection */

    rc_stride stride;
    rc_cursor cursor;
    uint32_t run;  /* the last one asked for */
    bool in_order; /* that run goes on from `cursor` */
};

/* Gives a loader without a `ring` its connection. After a failure, call rc_recover. */
bool rc_connect(rc_loader *loader, rc_error *error);

/* After a failure of the connection. Returns true if the request should be made again; otherwise
 * `error` is for the caller, whose next call tries again. */
bool rc_recover(rc_loader *loader, rc_error *error);

/* Leaves batches that are still read where they are. */
void rc_disconnect(rc_loader *loader);
void rc_retire_rings(rc_loader *loader);
