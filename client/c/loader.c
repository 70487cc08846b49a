/* Opening and closing a loader, and what it tells about its data. */
#include "client/c/connection.h"
#include "client/c/options.h"
#include "client/c/spec_file.h"

#include <stdlib.h>
#include <unistd.h>

const char *rc_version(void) {
    return RC_VERSION;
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

/* A successor gets the spec and the statistics as they are now, whatever becomes of their files. */
static bool keep_request(rc_loader *loader, const rc_options *options, rc_error *error) {
    rc_augment augment = options->augment == RC_UNLESS_VALIDATION ? RC_AUGMENT_DEFAULT
                         : options->augment                       ? RC_AUGMENT_ON
                                                                  : RC_AUGMENT_OFF;
    rc_message message = {RC_MESSAGE_OPEN, .open = {.batch_size = loader->stride.batch_size,
                                                    .rank = loader->stride.rank,
                                                    .world = loader->stride.world,
                                                    .shuffle = options->shuffle,
                                                    .drop_last = options->drop_last,
                                                    .slots = (uint32_t)options->slots,
                                                    .release = RC_VERSION,
                                                    .augment = (uint8_t)augment,
                                                    .view = rc_fs_view_own()}};
    void *spec = NULL;
    bool ok = rc_read_spec(options, &message.open, &spec, error);
    if (ok) {
        void *bytes = loader->request_bytes = malloc(rc_message_encode(&message, NULL));
        ok = bytes ? rc_message_decode(bytes, rc_message_encode(&message, bytes), &message, error)
                   : rc_fail_memory(error);
        loader->request = message.open;
    }
    free(spec);
    return ok;
}

static bool choose_daemon(rc_loader *loader, const rc_options *options, rc_error *error) {
    loader->may_start_daemon = !options->endpoint;
    return (options->device == RC_HOST || rc_cuda_open(options->device, &loader->gpu, error)) &&
           (options->endpoint || rc_launcher_open(&loader->launcher, options, error));
}

static bool connect_first(rc_loader *loader, rc_error *error) {
    while (!rc_connect(loader, error))
        if (!rc_recover(loader, error))
            return false;
    loader->stride.samples = loader->description->samples;
    return true;
}

static bool open_loader(const rc_options *given, rc_loader **opened, rc_error *error) {
    rc_options options;
    if (!rc_options_resolve(given, &options, error))
        return false;
    rc_loader *loader = calloc(1, sizeof *loader);
    if (!loader)
        return rc_fail_memory(error);
    loader->process = getpid();
    loader->cursor.seed = (uint64_t)options.seed;
    loader->stride = (rc_stride){0, (uint32_t)options.batch_size, (uint32_t)options.rank,
                                 (uint32_t)options.world, options.drop_last};
    loader->device = options.device;
    loader->transport = options.transport;
    bool ok = rc_link_init(&loader->link, &options, error) &&
              rc_stride_check(&loader->stride, error) && keep_request(loader, &options, error) &&
              choose_daemon(loader, &options, error) && connect_first(loader, error) &&
              list_episodes(loader, error);
    if (ok)
        *opened = loader;
    else
        rc_close(loader);
    return ok;
}

rc_status rc_open(const rc_options *options, rc_loader **loader, rc_error *error) {
    rc_error cause;
    return rc_to_status(open_loader(options, loader, &cause), &cause, error);
}

bool rc_is_inherited(const rc_loader *loader) {
    return loader->process != getpid();
}

/* A forked child leaves what it shares with its parent as it is. */
static void drop_connections(rc_loader *loader) {
    bool inherited = rc_is_inherited(loader);
    for (rc_client_ring *ring; (ring = loader->rings); rc_client_ring_free(ring, inherited))
        loader->rings = ring->next;
    rc_link_close(&loader->link, inherited);
    if (inherited)
        loader->launcher.child = 0;
}

bool rc_adopt(rc_loader *loader, rc_error *error) {
    if (loader->gpu)
        return rc_fail(error, RC_ERROR_USAGE,
                       "CUDA does not work after a fork; open the loader in a spawned process");
    drop_connections(loader);
    rc_disconnect(loader);
    loader->held = 0;
    loader->process = getpid();
    return true;
}

void rc_close(rc_loader *loader) {
    if (!loader)
        return;
    drop_connections(loader);
    rc_cuda_close(loader->gpu, rc_is_inherited(loader));
    rc_launcher_close(&loader->launcher);
    rc_incoming_close(&loader->opened);
    free(loader->stats);
    free(loader->request_bytes);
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
    return index < rc_num_tensors(loader) ? &loader->rings->forms[index].dl : NULL;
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
    return loader->description->warning_count + !loader->description->release;
}

const char *rc_warning_at(const rc_loader *loader, size_t index) {
    if (index < loader->description->warning_count)
        return loader->description->warnings[index];
    return index < rc_num_warnings(loader)
               ? "the daemon is of release 0.1, so the batches follow that release's defaults and "
                 "come from the files as that daemon sees them; restart it with this release"
               : NULL;
}
