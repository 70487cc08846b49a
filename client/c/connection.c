/* Connecting a loader to its daemon, and to that daemon's successors. Each step keeps its progress
 * in the loader, so a wait that the caller ends is taken up by the next call. */
#include "client/c/connection.h"

#include "client/c/daemon_check.h"
#include "client/c/successor.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* The pauses grow, since a killed daemon can hold its endpoint's lock for a moment. */
enum { MOST_LOSSES = 5, PAUSE_PER_LOSS_MS = 100 };

/* Rather than start a second daemon at the default endpoint, it joins the one at its own. */
static bool choose_endpoint(rc_loader *loader, rc_error *error) {
    rc_link *link = &loader->link;
    if (!rc_endpoint_default(loader->gpu ? rc_cuda_uuid(loader->gpu) : NULL, link->endpoint, error))
        return false;
    char own[RC_ENDPOINT_SIZE];
    snprintf(own, sizeof own, "%.200s-%08" PRIx32, link->endpoint,
             rc_fs_view_tag(loader->request.view));
    bool is_free = loader->may_start_daemon && link->lifeline.fd < 0 && !loader->launcher.child;
    if (is_free && rc_endpoint_check(own, NULL) && rc_is_listening(own) &&
        !rc_is_listening(link->endpoint))
        loader->uses_own_endpoint = true;
    if (loader->uses_own_endpoint)
        memcpy(link->endpoint, own, sizeof own);
    return rc_endpoint_check(link->endpoint, error);
}

static bool reach_daemon(rc_loader *loader, rc_error *error) {
    rc_link *link = &loader->link;
    while (rc_now_ms() < loader->retry_at_ms)
        if (!rc_waiter_sleep(&link->waiter, "found no daemon at", link->endpoint, error))
            return false;
    /* Each time, since this also checks that the endpoint's folder is still private. */
    if (loader->launcher.program && !choose_endpoint(loader, error))
        return false;
    return loader->may_start_daemon ? rc_find_or_start(&loader->launcher, link->endpoint,
                                                       &link->waiter, &link->lifeline, error)
                                    : rc_link_reach(link, error);
}

static bool send_open(rc_loader *loader, rc_error *error) {
    rc_wire_open *request = &loader->request;
    if (loader->gpu)
        memcpy(request->gpu_uuid, rc_cuda_uuid(loader->gpu), sizeof request->gpu_uuid);
    request->token = loader->link.lifeline.token;
    request->delivery = !request->token || loader->transport == RC_TRANSPORT_FRAMES
                            ? RC_DELIVER_PAYLOADS
                        : loader->gpu ? RC_DELIVER_GPU_SLOTS
                                      : RC_DELIVER_HOST_SLOTS;
    rc_message message = {RC_MESSAGE_OPEN, .open = *request};
    if (loader->description)
        message.open.listing = loader->description->listing;
    /* With millions of files, the successor takes those that it finds. They are still checked. */
    if (rc_message_encode(&message, NULL) > RC_MAX_REQUEST_BYTES)
        message.open.listing = (rc_bytes){0};
    return rc_link_send(&loader->link, &message, error);
}

/* Any job may have started the daemon at the default endpoint, so that one is asked who it is. */
static bool greet(rc_loader *loader, rc_error *error) {
    loader->is_provisional = false;
    loader->awaits_report = loader->launcher.program && !loader->uses_own_endpoint;
    return loader->awaits_report
               ? rc_link_send(&loader->link, &(rc_message){.type = RC_MESSAGE_STATUS}, error)
               : send_open(loader, error);
}

static bool take_report(rc_loader *loader, rc_error *error) {
    rc_incoming answer = {0};
    bool ok = rc_link_await(&loader->link, RC_MESSAGE_REPORT, &answer, error);
    if (ok) {
        rc_daemon_fit fit = rc_judge_daemon(&loader->request, answer.message.report.json);
        loader->awaits_report = false;
        loader->is_provisional = fit != RC_DAEMON_FITS;
        ok = fit != RC_DAEMON_DOES_NOT_FIT ||
             rc_fail(error, RC_ERROR_DATA, "the daemon is older, or sees other files");
    }
    rc_incoming_close(&answer);
    return ok;
}

static bool find_spare_ring(rc_loader *loader, rc_client_ring **spare, rc_error *error) {
    rc_client_ring **link = &loader->rings;
    while (*link && (*link)->memory)
        link = &(*link)->next;
    bool ok = *link || rc_client_ring_new(loader, loader->description, loader->stride.batch_size,
                                          loader->device, link, error);
    *spare = *link;
    return ok;
}

static bool open_ring(rc_loader *loader, const rc_wire_opened *opened, rc_error *error) {
    int fd = -1;
    if (loader->request.delivery != RC_DELIVER_PAYLOADS &&
        !rc_lifeline_take_fd(&loader->link.lifeline, &fd, error))
        return false;
    rc_client_ring *ring;
    bool ok = find_spare_ring(loader, &ring, error) &&
              rc_client_ring_map(ring, loader->gpu, fd, opened->ring_bytes, error);
    if (fd >= 0)
        close(fd);
    if (ok)
        loader->ring = ring;
    return ok;
}

static bool take_description(rc_loader *loader, const rc_wire_opened *opened, rc_error *error) {
    if (!rc_check_daemon(&loader->request, opened, loader->link.endpoint, error))
        return false;
    if (!loader->description)
        loader->description = opened;
    loader->is_provisional = false;
    if (!rc_check_successor(loader->description, opened, error) ||
        !open_ring(loader, opened, error))
        return false;
    loader->request.slots = opened->slots; /* the caller may count on their number */
    /* A daemon that someone else has started has flags that we do not know, or a supervisor. */
    loader->may_start_daemon = loader->launcher.program && opened->on_demand;
    loader->loss.status = RC_OK;
    loader->waited_ns = 0;
    return true;
}

bool rc_connect(rc_loader *loader, rc_error *error) {
    rc_link *link = &loader->link;
    if (!link->socket &&
        !(reach_daemon(loader, error) && rc_link_open(link, error) && greet(loader, error)))
        return false;
    if (loader->awaits_report && !(take_report(loader, error) && send_open(loader, error)))
        return false;
    rc_incoming again = {0}, *incoming = loader->description ? &again : &loader->opened;
    bool ok = rc_link_await(link, RC_MESSAGE_OPENED, incoming, error) &&
              take_description(loader, &incoming->message.opened, error);
    if (loader->description != &incoming->message.opened)
        rc_incoming_close(incoming);
    return ok;
}

void rc_retire_rings(rc_loader *loader) {
    for (rc_client_ring *ring = loader->rings; ring; ring = ring->next)
        if (ring != loader->ring)
            rc_client_ring_retire(ring);
}

void rc_disconnect(rc_loader *loader) {
    rc_link_close(&loader->link, false);
    loader->ring = NULL;
    loader->in_order = false;
    rc_retire_rings(loader);
}

static void explain_giving_up(const rc_loader *loader, rc_error *error) {
    if (loader->description)
        rc_error_prefix(
            error, "lost the daemon %d times in a row, at position %" PRIu64 " of epoch %" PRIu64,
            MOST_LOSSES, loader->cursor.position, loader->cursor.epoch);
    else
        rc_error_prefix(error, "lost the daemon %d times in a row while it opened the data",
                        MOST_LOSSES);
    if (loader->may_start_daemon && !loader->launcher.has_failed)
        rc_error_set(error, error->status, "%s; see %s.log", error->message,
                     rc_endpoint_path(loader->link.endpoint));
}

bool rc_recover(rc_loader *loader, rc_error *error) {
    if (rc_is_resumable(error))
        return false;
    bool was_lost = loader->loss.status != RC_OK;
    bool lost = loader->link.is_lost || (was_lost && loader->launcher.has_failed);
    rc_disconnect(loader);
    if (loader->is_provisional &&
        (error->status == RC_ERROR_DATA || error->status == RC_ERROR_SPEC)) {
        loader->is_provisional = false;
        loader->uses_own_endpoint = loader->may_start_daemon = true;
        return true;
    }
    if (lost && ++loader->losses < MOST_LOSSES) {
        loader->loss = *error;
        loader->retry_at_ms = rc_now_ms() + (int64_t)(loader->losses - 1) * PAUSE_PER_LOSS_MS;
        return true;
    }
    if (lost)
        explain_giving_up(loader, error);
    else if (was_lost)
        rc_error_set(error, error->status, "%.600s; then: %s", loader->loss.message,
                     error->message);
    loader->losses = 0;
    return false;
}
