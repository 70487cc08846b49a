/* Opening and closing a loader, and what it tells about its data. */
#include "client/c/loader.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *rc_version(void) {
    return RC_VERSION;
}

rc_status rc_report(bool ok, const rc_error *cause, rc_error *error) {
    if (!ok && error)
        *error = *cause;
    return ok ? RC_OK : cause->status;
}

static bool await_description(rc_loader *loader, rc_error *error) {
    while (!loader->opened.arrived)
        if (!rc_link_receive(&loader->link, RC_WAIT_SLICE_MS, true, &loader->opened, error))
            return false;
    if (loader->opened.message.type != RC_MESSAGE_OPENED)
        return rc_fail(error, RC_ERROR_PROTOCOL, "the daemon did not answer OPEN with OPENED");
    loader->description = &loader->opened.message.opened;
    loader->stride.samples = loader->description->samples;
    return true;
}

static bool list_episodes(rc_loader *loader, rc_error *error) {
    const rc_wire_opened *description = loader->description;
    loader->episodes = calloc((size_t)description->episode_count + 1, sizeof *loader->episodes);
    if (!loader->episodes)
        return rc_fail_memory(error);
    for (uint32_t i = 0; i < description->episode_count; i++) {
        const rc_wire_episode *wire = &description->episodes[i];
        loader->episodes[i] = (rc_episode_info){.dataset = (int32_t)wire->dataset,
                                                .length = (int32_t)wire->length,
                                                .samples = (int32_t)wire->samples,
                                                .file = wire->file,
                                                .name = wire->name,
                                                .task = *wire->task ? wire->task : NULL};
    }
    return true;
}

static bool open_ring(rc_loader *loader, const rc_options *options, rc_delivery delivery,
                      rc_error *error) {
    int fd = -1;
    if (delivery != RC_DELIVER_FRAMES && !rc_lifeline_take_fd(&loader->link.lifeline, &fd, error))
        return false;
    bool ok = rc_client_ring_open(&loader->ring, loader, loader->description, options, loader->gpu,
                                  fd, error);
    if (fd >= 0)
        close(fd);
    return ok;
}

static bool connect_loader(rc_loader *loader, const rc_options *options, rc_wire_open *request,
                           rc_error *error) {
    if (options->device != RC_HOST && !rc_cuda_open(options->device, &loader->gpu, error))
        return false;
    const uint8_t *uuid = loader->gpu ? rc_cuda_uuid(loader->gpu) : NULL;
    if (!rc_link_open(&loader->link, options, uuid, error))
        return false;
    if (uuid)
        memcpy(request->gpu_uuid, uuid, sizeof request->gpu_uuid);
    request->token = loader->link.lifeline.token;
    request->delivery = !request->token || options->transport == RC_TRANSPORT_FRAMES
                            ? RC_DELIVER_FRAMES
                        : uuid ? RC_DELIVER_GPU_SLOTS
                               : RC_DELIVER_HOST_SLOTS;
    return rc_link_send(&loader->link, &(rc_message){RC_MESSAGE_OPEN, .open = *request}, error) &&
           await_description(loader, error) && list_episodes(loader, error) &&
           open_ring(loader, options, (rc_delivery)request->delivery, error);
}

static bool open_loader(const rc_options *given, rc_loader **opened, rc_error *error) {
    rc_options options;
    if (!rc_options_resolve(given, &options, error))
        return false;
    rc_loader *loader = calloc(1, sizeof *loader);
    if (!loader)
        return rc_fail_memory(error);
    loader->process = getpid();
    loader->place.seed = (uint64_t)options.seed;
    loader->stride = (rc_stride){0, (uint32_t)options.batch_size, (uint32_t)options.rank,
                                 (uint32_t)options.world, options.drop_last};
    rc_link_init(&loader->link, &options);
    rc_wire_open request = {.batch_size = loader->stride.batch_size,
                            .rank = loader->stride.rank,
                            .world = loader->stride.world,
                            .shuffle = options.shuffle,
                            .drop_last = options.drop_last,
                            .slots = (uint32_t)options.slots};
    void *spec = NULL;
    bool ok = rc_stride_check(&loader->stride, error) &&
              rc_read_spec(&options, &request, &spec, error) &&
              connect_loader(loader, &options, &request, error);
    free(spec);
    if (ok)
        *opened = loader;
    else
        rc_close(loader);
    return ok;
}

rc_status rc_open(const rc_options *options, rc_loader **loader, rc_error *error) {
    rc_error cause;
    return rc_report(open_loader(options, loader, &cause), &cause, error);
}

void rc_close(rc_loader *loader) {
    if (!loader)
        return;
    bool inherited = loader->process != getpid();
    /* Nothing says which stream reads a batch that was never released. */
    rc_cuda_close(loader->gpu, loader->ring.in_state[RC_BATCH_HELD] > 0, inherited);
    rc_client_ring_close(&loader->ring);
    rc_letter_close(&loader->opened);
    free(loader->stats);
    rc_link_close(&loader->link, inherited);
    free(loader->episodes);
    free(loader);
}

size_t rc_num_tensors(const rc_loader *loader) {
    return loader->description->tensor_count;
}

const char *rc_tensor_name(const rc_loader *loader, size_t index) {
    return index < rc_num_tensors(loader) ? loader->description->tensors[index].name : NULL;
}

const DLTensor *rc_tensor_form(const rc_loader *loader, size_t index) {
    return index < rc_num_tensors(loader) ? &loader->ring.forms[index].dl : NULL;
}

int64_t rc_num_samples(const rc_loader *loader) {
    return (int64_t)loader->stride.samples;
}

int64_t rc_num_batches(const rc_loader *loader) {
    return (int64_t)rc_steps_per_epoch(&loader->stride);
}

int32_t rc_num_slots(const rc_loader *loader) {
    return (int32_t)loader->description->slots;
}

int32_t rc_rank(const rc_loader *loader) {
    return (int32_t)loader->stride.rank;
}

int32_t rc_world(const rc_loader *loader) {
    return (int32_t)loader->stride.world;
}

size_t rc_num_episodes(const rc_loader *loader) {
    return loader->description->episode_count;
}

const rc_episode_info *rc_episode_at(const rc_loader *loader, size_t index) {
    return index < rc_num_episodes(loader) ? &loader->episodes[index] : NULL;
}

size_t rc_num_warnings(const rc_loader *loader) {
    return loader->description->warning_count;
}

const char *rc_warning_at(const rc_loader *loader, size_t index) {
    return index < rc_num_warnings(loader) ? loader->description->warnings[index] : NULL;
}
