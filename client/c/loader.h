/* The inside of a loader, private to this folder. */
#ifndef RC_CLIENT_LOADER_H
#define RC_CLIENT_LOADER_H

#include "client/c/link.h"
#include "client/c/ring.h"
#include "proto/step.h"

#include <sys/types.h>

/* The loader's whole place in the order. The daemon keeps none that the client could not resend. */
typedef struct rc_place {
    uint64_t seed, epoch, position;
} rc_place;

struct rc_loader {
    pid_t process;
    rc_link link;
    rc_letter opened; /* holds the description */
    const rc_wire_opened *description;
    rc_episode_info *episodes;
    char *stats; /* once they have come */
    rc_cuda *gpu;
    rc_client_ring ring;
    rc_stride stride;
    rc_place place;
    bool just_loaded; /* `place` came from a saved state, and nothing has been read since */
    uint32_t run;     /* the last one asked for */
    bool in_order;    /* that run goes on from `place` */
    rc_error broken;  /* unless its status is RC_OK, why no more batches can come */
};

/* Hands an internal result to a caller whose `error` may be NULL. */
rc_status rc_report(bool ok, const rc_error *cause, rc_error *error);

/* options.c */
bool rc_options_resolve(const rc_options *given, rc_options *options, rc_error *error);

/* spec_file.c: fills the request's spec, name and folder, which `*storage` then owns. */
bool rc_read_spec(const rc_options *options, rc_wire_open *request, void **storage,
                  rc_error *error);

#endif
