#include "daemon/engine/frames/decode_passes.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A hardware decoder needs some dozens of frames at once to reach its rate. */
enum { READ_BYTES = 16 << 20, DECODED_BYTES = 96 << 20, FEWEST_FRAMES = 256 };
enum { SHARE_OF_BUDGET = 16, BATCHES_AT_MOST = 4, WORTH_A_SECOND_BUFFER = 4 << 20 };

/* A packet's row in its stream, and its bytes if they had to come from there. */
typedef struct packet_source {
    const rc_stream *stream;
    int32_t row;
    rc_blobs read;
} packet_source;

/* Packets are decoded into the front of its staging buffer. All that is uploaded lies at the back.
 */
typedef struct decode_pass {
    rc_decode_passes *owner;
    rc_staging *staging;
    rc_frame_use *uses;
    size_t count;
    rc_jpeg *packets;
    packet_source *sources;
    int32_t packet_count;
    bool reads_files; /* for some packet */
} decode_pass;

static bool open_decoder(rc_decode_passes *self, rc_frame_load load, rc_error *error) {
    rc_tier device = self->engine->device;
    rc_decoder_options options = {.pool = self->engine->pool,
                                  .frame_bytes = load.largest_decoded,
                                  .spare_bytes = device.spare / SHARE_OF_BUDGET};
    return device.backend->ops->decoder_open(device.backend, &options, &self->decoder, error) &&
           rc_buffer_open(&self->decoder_memory, device, RC_BUFFER_COUNTED,
                          self->decoder->device_bytes, error);
}

bool rc_decode_passes_open(rc_decode_passes *self, rc_engine *engine, rc_queue *queue,
                           const rc_image_outputs *images, const rc_residency *residency,
                           rc_frame_load load, rc_error *error) {
    *self = (rc_decode_passes){.engine = engine, .images = images, .residency = residency};
    for (int32_t i = 0; i < images->variant_count; i++)
        self->table_bytes += images->variants[i].recipe.table_bytes;
    size_t share = MIN(engine->device.spare, engine->host.spare) / SHARE_OF_BUDGET;
    size_t most = load.largest_decoded ? DECODED_BYTES : READ_BYTES;
    size_t bytes = MIN(MIN(share, most), BATCHES_AT_MOST * load.batch_bytes);
    size_t largest = MAX(load.largest_read, load.largest_decoded);
    bool overlap = engine->device.backend->is_gpu && bytes >= WORTH_A_SECOND_BUFFER;
    self->staging_count = overlap ? RC_PASS_BUFFERS : 1;
    bytes += self->table_bytes + rc_staging_align(largest) + FEWEST_FRAMES * sizeof(rc_job_frame);
    for (int i = 0; i < self->staging_count; i++)
        if (!rc_staging_open_in(&self->stagings[i], engine, i == 0 ? queue : NULL, bytes, error))
            return false;
    return !load.largest_decoded || open_decoder(self, load, error);
}

void rc_decode_passes_close(rc_decode_passes *self) {
    for (int i = 0; i < self->staging_count; i++)
        rc_staging_close(&self->stagings[i]);
    if (self->decoder)
        self->engine->device.backend->ops->decoder_close(self->decoder);
    rc_buffer_close(&self->decoder_memory);
    *self = (rc_decode_passes){0};
}

static int compare_sources(const void *a, const void *b) {
    const rc_frame_use *x = a, *y = b;
    if (x->stream != y->stream)
        return x->stream - y->stream;
    return x->episode != y->episode ? x->episode - y->episode : x->row - y->row;
}

static const rc_stream *source_of(const rc_decode_passes *self, int32_t episode, int32_t stream) {
    return &self->residency->index->episodes[episode].streams[stream];
}

/* How many of the uses fit in a pass, and how many packets they have. The uses of one source are
 * parted only if they do not fit even alone. */
static size_t count_fitting(const decode_pass *pass, size_t left, size_t *packets) {
    size_t room = pass->staging->bytes - pass->owner->table_bytes, whole = 0;
    for (size_t i = 0; i < left; i++) {
        const rc_frame_use *use = &pass->uses[i];
        size_t bytes = sizeof(rc_job_frame);
        if (use->stream < 0) {
            whole = i;
        } else if (i == 0 || compare_sources(use - 1, use) != 0) {
            const rc_view *view = &source_of(pass->owner, use->episode, use->stream)->view;
            whole = i;
            bytes += rc_staging_align(rc_row_bytes(&view->row));
            *packets += rc_codec_uses_backend(view->codec);
        }
        if (bytes > room)
            return whole ? whole : i;
        room -= bytes;
    }
    return left;
}

static void list_packet(decode_pass *pass, int32_t episode, int32_t stream, int32_t row,
                        uint8_t *pixels, uint8_t *host_pixels) {
    const rc_stream *source = source_of(pass->owner, episode, stream);
    pass->sources[pass->packet_count] = (packet_source){.stream = source, .row = row};
    rc_jpeg *packet = &pass->packets[pass->packet_count++];
    *packet = (rc_jpeg){.shape = rc_frame_type_of(&source->view.row).shape,
                        .pixels = pixels,
                        .host_pixels = host_pixels};
    rc_packet_shards_find(&pass->owner->residency->packets[stream], episode, row, packet);
    pass->reads_files |= !packet->bytes;
}

static bool add_source(decode_pass *pass, rc_frame_use *use, rc_error *error) {
    rc_staging *staging = pass->staging;
    const rc_stream *stream = source_of(pass->owner, use->episode, use->stream);
    if (!rc_codec_uses_backend(stream->view.codec)) {
        const void *pixels = NULL;
        bool ok = rc_residency_stage(pass->owner->residency, staging, use->episode, use->stream,
                                     (rc_rows){NULL, use->row, 1}, &pixels, error);
        use->frame.pixels = pixels;
        return ok;
    }
    uint8_t *host =
        rc_staging_take_front(staging, rc_staging_align(rc_row_bytes(&stream->view.row)));
    uint8_t *pixels = rc_staging_on_device(staging, host);
    use->frame.pixels = pixels;
    list_packet(pass, use->episode, use->stream, use->row, pixels, host);
    pass->owner->decoded++;
    return true;
}

static bool add_sources(decode_pass *pass, rc_error *error) {
    for (rc_frame_use *use = pass->uses; use < pass->uses + pass->count; use++) {
        if (use->stream < 0)
            continue;
        if (use > pass->uses && compare_sources(use - 1, use) == 0)
            use->frame.pixels = use[-1].frame.pixels;
        else if (!add_source(pass, use, error))
            return false;
    }
    return true;
}

static bool read_packet(void *context, int64_t index, rc_error *error) {
    const decode_pass *pass = context;
    rc_jpeg *packet = &pass->packets[index];
    packet_source *from = &pass->sources[index];
    if (packet->bytes)
        return true;
    if (!rc_stream_read_packets(pass->owner->engine->store, from->stream,
                                (rc_rows){NULL, from->row, 1}, &from->read, error))
        return false;
    packet->bytes = from->read.bytes;
    packet->size = from->read.offsets[1];
    return true;
}

static bool decode(decode_pass *pass, rc_error *error) {
    rc_decode_passes *self = pass->owner;
    rc_jpeg_list list = {pass->staging->queue, pass->packets, pass->packet_count, 0};
    if (list.count == 0)
        return true;
    if (pass->reads_files &&
        !rc_pool_try(self->engine->pool, list.count, read_packet, pass, NULL, error))
        return false;
    if (self->engine->device.backend->ops->decode(self->decoder, &list, error))
        return true;
    if (error->status == RC_ERROR_DATA) {
        const packet_source *from = &pass->sources[list.damaged];
        rc_stream_blame(from->stream, from->row, error);
    }
    return false;
}

/* Writes a job for each variant. Its `frames` are still the host's. */
static void write_jobs(const decode_pass *pass, rc_image_job *jobs) {
    const rc_image_outputs *images = pass->owner->images;
    for (size_t i = 0; i < pass->count; i++)
        jobs[pass->uses[i].variant].count++;
    for (int32_t c = 0; c < images->variant_count; c++) {
        const rc_image_variant *variant = &images->variants[c];
        if (jobs[c].count == 0)
            continue;
        void *tables = rc_staging_take_back(pass->staging, variant->recipe.table_bytes);
        memcpy(tables, variant->tables, variant->recipe.table_bytes);
        rc_job_frame *frames = rc_staging_take_back(pass->staging, jobs[c].count * sizeof *frames);
        jobs[c] =
            (rc_image_job){variant->recipe, rc_staging_on_device(pass->staging, tables), frames, 0};
    }
    for (const rc_frame_use *use = pass->uses; use < pass->uses + pass->count; use++)
        jobs[use->variant].frames[jobs[use->variant].count++] = use->frame;
}

static bool launch(const decode_pass *pass, rc_error *error) {
    _Static_assert(sizeof(rc_job_frame) % RC_STAGING_ALIGNMENT == 0,
                   "count_fitting adds no padding");
    rc_backend *device = pass->owner->engine->device.backend;
    rc_staging *staging = pass->staging;
    int32_t count = pass->owner->images->variant_count;
    rc_image_job *jobs = calloc((size_t)count, sizeof *jobs);
    if (!jobs)
        return rc_fail_memory(error);
    write_jobs(pass, jobs);
    staging->front = 0; /* those pixels reach the device by other ways */
    bool ok = rc_staging_upload(staging, error);
    device->ops->time(staging->queue, true);
    for (rc_image_job *job = jobs; ok && job < jobs + count; job++) {
        if (job->count == 0)
            continue;
        job->frames = rc_staging_on_device(staging, job->frames);
        ok = device->ops->transform(device, device->ops->queue_stream(staging->queue), job, error);
    }
    device->ops->time(staging->queue, false);
    free(jobs);
    return ok;
}

static bool make_lists(decode_pass *pass, size_t packets, rc_error *error) {
    pass->packets = calloc(packets + 1, sizeof *pass->packets);
    pass->sources = calloc(packets + 1, sizeof *pass->sources);
    return (pass->packets && pass->sources) || rc_fail_memory(error);
}

/* Takes as many of the `left` uses as fit. The staging buffer is idle. */
static bool start_pass(decode_pass *pass, size_t left, rc_error *error) {
    size_t packets = 0;
    rc_staging_reset(pass->staging);
    pass->count = count_fitting(pass, left, &packets);
    return make_lists(pass, packets, error) && add_sources(pass, error) &&
           rc_staging_read(pass->staging, error) && decode(pass, error) && launch(pass, error);
}

/* Leaves `pass` zeroed, which is also how it is before its first pass. */
static bool end_pass(decode_pass *pass, bool waits, rc_error *error) {
    bool ok = !pass->staging || !waits || rc_staging_wait(pass->staging, error);
    for (int32_t i = 0; i < pass->packet_count; i++)
        rc_blobs_free(&pass->sources[i].read);
    free(pass->sources);
    free(pass->packets);
    *pass = (decode_pass){0};
    return ok;
}

bool rc_decode_passes_run(rc_decode_passes *self, rc_frame_use *uses, size_t count,
                          rc_error *error) {
    for (size_t i = 0; i < count; i++) {
        if (uses[i].stream >= 0) {
            qsort(uses, count, sizeof *uses, compare_sources);
            break;
        }
    }
    decode_pass passes[RC_PASS_BUFFERS] = {0};
    bool ok = true;
    for (size_t done = 0, turn = 0; ok && done < count; turn = (turn + 1) % self->staging_count) {
        if (!(ok = end_pass(&passes[turn], true, error)))
            break;
        passes[turn] = (decode_pass){self, &self->stagings[turn], .uses = uses + done};
        ok = start_pass(&passes[turn], count - done, error);
        done += passes[turn].count;
    }
    /* The caller waits for the first queue, but too late for the packets' bytes. */
    for (int i = 0; i < RC_PASS_BUFFERS; i++)
        ok = end_pass(&passes[i], i > 0 || passes[i].packet_count > 0, ok ? error : NULL) && ok;
    return ok;
}

static bool decode_for_cache(void *context, int32_t episode, int32_t stream, rc_rows rows,
                             uint8_t *pixels, rc_error *error) {
    rc_decode_passes *self = context;
    rc_engine *engine = self->engine;
    size_t bytes = rc_row_bytes(&source_of(self, episode, stream)->view.row);
    decode_pass pass = {self, self->stagings, .uses = NULL};
    uint8_t *host = engine->device.backend->is_gpu ? (uint8_t *)pass.staging->host : pixels;
    rc_meter_enter(engine->meter, RC_PHASE_DECODE);
    rc_cache_enter(engine->host.cache);
    bool ok = make_lists(&pass, (size_t)rows.count, error);
    for (int32_t i = 0; ok && i < rows.count; i++)
        list_packet(&pass, episode, stream, rc_rows_at(rows, i), pixels + i * bytes,
                    host + i * bytes);
    ok = ok && decode(&pass, error);
    ok = end_pass(&pass, true, ok ? error : NULL) && ok;
    rc_cache_leave(engine->host.cache);
    return ok;
}

rc_frame_source rc_decode_passes_source(rc_decode_passes *self) {
    return (rc_frame_source){decode_for_cache, self, self->stagings->bytes, self->decoder->name};
}
