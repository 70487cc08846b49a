#include "daemon/engine/frames/decode_passes.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A hardware decoder needs some dozens of frames at once to reach its rate. */
enum { RAW_BYTES = 16 << 20, JPEG_BYTES = 96 << 20, FEWEST_FRAMES = 256 };
enum { SHARE_OF_BUDGET = 16, BATCHES_AT_MOST = 4, WORTH_A_SECOND_BUFFER = 4 << 20 };

/* A JPEG's place in its file, and its bytes if they had to come from there. */
typedef struct origin {
    const rc_stream *stream;
    int32_t row;
    rc_blobs read;
} origin;

/* JPEGs are decoded into the front of its staging buffer. All that is uploaded lies at the back. */
typedef struct round_work {
    rc_decode_passes *rounds;
    rc_staging *staging;
    rc_frame_use *uses;
    size_t count;
    rc_jpeg *jpegs;
    origin *origins;
    int32_t jpeg_count;
    bool reads_files; /* for some JPEG */
} round_work;

static bool open_decoder(rc_decode_passes *self, rc_frame_load load, rc_error *error) {
    rc_tier device = self->engine->device;
    rc_decoder_options options = {.pool = self->engine->pool,
                                  .frame_bytes = load.largest_jpeg,
                                  .spare_bytes = device.spare / SHARE_OF_BUDGET};
    return device.backend->ops->decoder_open(device.backend, &options, &self->decoder, error) &&
           rc_buffer_open(&self->decoder_memory, device, RC_BUFFER_COUNTED,
                          self->decoder->device_bytes, error);
}

bool rc_decode_passes_open(rc_decode_passes *self, rc_engine *engine, rc_queue *queue,
                           const rc_image_outputs *cameras, const rc_jpeg_cache *jpegs,
                           const rc_residency *residency, rc_frame_load load, rc_error *error) {
    *self = (rc_decode_passes){
        .engine = engine, .cameras = cameras, .jpegs = jpegs, .residency = residency};
    for (int32_t i = 0; i < cameras->camera_count; i++)
        self->table_bytes += cameras->cameras[i].recipe.table_bytes;
    size_t share = MIN(engine->device.spare, engine->host.spare) / SHARE_OF_BUDGET;
    size_t most = load.largest_jpeg ? JPEG_BYTES : RAW_BYTES;
    size_t bytes = MIN(MIN(share, most), BATCHES_AT_MOST * load.batch_bytes);
    size_t largest = MAX(load.largest_raw, load.largest_jpeg);
    bool overlap = engine->device.backend->is_gpu && bytes >= WORTH_A_SECOND_BUFFER;
    self->staging_count = overlap ? RC_ROUND_BUFFERS : 1;
    bytes += self->table_bytes + rc_staging_align(largest) + FEWEST_FRAMES * sizeof(rc_frame);
    for (int i = 0; i < self->staging_count; i++)
        if (!rc_staging_open_in(&self->stagings[i], engine, i == 0 ? queue : NULL, bytes, error))
            return false;
    return !load.largest_jpeg || open_decoder(self, load, error);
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

/* How many of the uses fit in a round, and how many JPEGs they have. The uses of one source are
 * parted only if they do not fit even alone. */
static size_t count_fitting(const round_work *work, size_t left, size_t *jpegs) {
    size_t room = work->staging->bytes - work->rounds->table_bytes, whole = 0;
    for (size_t i = 0; i < left; i++) {
        const rc_frame_use *use = &work->uses[i];
        size_t bytes = sizeof(rc_frame);
        if (use->stream < 0) {
            whole = i;
        } else if (i == 0 || compare_sources(use - 1, use) != 0) {
            const rc_view *view = &source_of(work->rounds, use->episode, use->stream)->view;
            whole = i;
            bytes += rc_staging_align(rc_row_bytes(&view->row));
            *jpegs += view->codec != NULL;
        }
        if (bytes > room)
            return whole ? whole : i;
        room -= bytes;
    }
    return left;
}

static void list_jpeg(round_work *work, int32_t episode, int32_t stream, int32_t row,
                      uint8_t *pixels, uint8_t *host_pixels) {
    const rc_stream *source = source_of(work->rounds, episode, stream);
    work->origins[work->jpeg_count] = (origin){.stream = source, .row = row};
    rc_jpeg *jpeg = &work->jpegs[work->jpeg_count++];
    *jpeg = (rc_jpeg){
        .shape = rc_stream_frame_shape(source), .pixels = pixels, .host_pixels = host_pixels};
    rc_jpeg_cache_find(work->rounds->jpegs, episode, stream, row, jpeg);
    work->reads_files |= !jpeg->bytes;
}

static bool place_source(round_work *work, rc_frame_use *use, rc_error *error) {
    rc_staging *staging = work->staging;
    const rc_stream *stream = source_of(work->rounds, use->episode, use->stream);
    if (!stream->view.codec) {
        const void *pixels = NULL;
        bool ok = rc_residency_stage(work->rounds->residency, staging, use->episode, use->stream,
                                     (rc_rows){NULL, use->row, 1}, &pixels, error);
        use->frame.pixels = pixels;
        return ok;
    }
    uint8_t *host =
        rc_staging_take_front(staging, rc_staging_align(rc_row_bytes(&stream->view.row)));
    uint8_t *pixels = rc_staging_on_device(staging, host);
    use->frame.pixels = pixels;
    list_jpeg(work, use->episode, use->stream, use->row, pixels, host);
    work->rounds->decoded++;
    return true;
}

static bool place_sources(round_work *work, rc_error *error) {
    for (rc_frame_use *use = work->uses; use < work->uses + work->count; use++) {
        if (use->stream < 0)
            continue;
        if (use > work->uses && compare_sources(use - 1, use) == 0)
            use->frame.pixels = use[-1].frame.pixels;
        else if (!place_source(work, use, error))
            return false;
    }
    return true;
}

static bool read_jpeg(void *context, int64_t index, rc_error *error) {
    const round_work *work = context;
    rc_jpeg *jpeg = &work->jpegs[index];
    origin *from = &work->origins[index];
    if (jpeg->bytes)
        return true;
    if (!rc_stream_read_packets(work->rounds->engine->store, from->stream,
                                (rc_rows){NULL, from->row, 1}, &from->read, error))
        return false;
    jpeg->bytes = from->read.bytes;
    jpeg->size = from->read.offsets[1];
    return true;
}

static bool decode(round_work *work, rc_error *error) {
    rc_decode_passes *self = work->rounds;
    rc_jpeg_list list = {work->staging->queue, work->jpegs, work->jpeg_count, 0};
    if (list.count == 0)
        return true;
    if (work->reads_files &&
        !rc_pool_try(self->engine->pool, list.count, read_jpeg, work, NULL, error))
        return false;
    if (self->engine->device.backend->ops->decode(self->decoder, &list, error))
        return true;
    if (error->status == RC_ERROR_DATA) {
        const origin *from = &work->origins[list.damaged];
        rc_stream_blame(from->stream, from->row, error);
    }
    return false;
}

/* Writes a job for each camera. Its `frames` are still the host's. */
static void write_jobs(const round_work *work, rc_image_job *jobs) {
    const rc_image_outputs *cameras = work->rounds->cameras;
    for (size_t i = 0; i < work->count; i++)
        jobs[work->uses[i].camera].count++;
    for (int32_t c = 0; c < cameras->camera_count; c++) {
        const rc_camera *camera = &cameras->cameras[c];
        if (jobs[c].count == 0)
            continue;
        void *tables = rc_staging_take_back(work->staging, camera->recipe.table_bytes);
        memcpy(tables, camera->tables, camera->recipe.table_bytes);
        rc_frame *frames = rc_staging_take_back(work->staging, jobs[c].count * sizeof *frames);
        jobs[c] =
            (rc_image_job){camera->recipe, rc_staging_on_device(work->staging, tables), frames, 0};
    }
    for (const rc_frame_use *use = work->uses; use < work->uses + work->count; use++)
        jobs[use->camera].frames[jobs[use->camera].count++] = use->frame;
}

static bool launch(const round_work *work, rc_error *error) {
    _Static_assert(sizeof(rc_frame) % RC_STAGING_ALIGNMENT == 0, "count_fitting adds no padding");
    rc_backend *device = work->rounds->engine->device.backend;
    rc_staging *staging = work->staging;
    int32_t count = work->rounds->cameras->camera_count;
    rc_image_job *jobs = calloc((size_t)count, sizeof *jobs);
    if (!jobs)
        return rc_fail_memory(error);
    write_jobs(work, jobs);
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

static bool make_lists(round_work *work, size_t jpegs, rc_error *error) {
    work->jpegs = calloc(jpegs + 1, sizeof *work->jpegs);
    work->origins = calloc(jpegs + 1, sizeof *work->origins);
    return (work->jpegs && work->origins) || rc_fail_memory(error);
}

/* Takes as many of the `left` uses as fit. The staging buffer is idle. */
static bool start_round(round_work *work, size_t left, rc_error *error) {
    size_t jpegs = 0;
    rc_staging_reset(work->staging);
    work->count = count_fitting(work, left, &jpegs);
    return make_lists(work, jpegs, error) && place_sources(work, error) &&
           rc_staging_read(work->staging, error) && decode(work, error) && launch(work, error);
}

/* Leaves `work` zeroed, which is also how it is before its first round. */
static bool end_round(round_work *work, bool waits, rc_error *error) {
    bool ok = !work->staging || !waits || rc_staging_wait(work->staging, error);
    for (int32_t i = 0; i < work->jpeg_count; i++)
        rc_blobs_free(&work->origins[i].read);
    free(work->origins);
    free(work->jpegs);
    *work = (round_work){0};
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
    round_work works[RC_ROUND_BUFFERS] = {0};
    bool ok = true;
    for (size_t done = 0, turn = 0; ok && done < count; turn = (turn + 1) % self->staging_count) {
        if (!(ok = end_round(&works[turn], true, error)))
            break;
        works[turn] = (round_work){self, &self->stagings[turn], .uses = uses + done};
        ok = start_round(&works[turn], count - done, error);
        done += works[turn].count;
    }
    /* The caller waits for the first queue, but too late for the JPEGs' bytes. */
    for (int i = 0; i < RC_ROUND_BUFFERS; i++)
        ok = end_round(&works[i], i > 0 || works[i].jpeg_count > 0, ok ? error : NULL) && ok;
    return ok;
}

static bool decode_for_cache(void *context, int32_t episode, int32_t stream, rc_rows rows,
                             uint8_t *pixels, rc_error *error) {
    rc_decode_passes *self = context;
    rc_engine *engine = self->engine;
    size_t bytes = rc_row_bytes(&source_of(self, episode, stream)->view.row);
    round_work work = {self, self->stagings, .uses = NULL};
    uint8_t *host = engine->device.backend->is_gpu ? (uint8_t *)work.staging->host : pixels;
    rc_meter_enter(engine->meter, RC_STAGE_DECODE);
    rc_cache_enter(engine->host.cache);
    bool ok = make_lists(&work, (size_t)rows.count, error);
    for (int32_t i = 0; ok && i < rows.count; i++)
        list_jpeg(&work, episode, stream, rc_rows_at(rows, i), pixels + i * bytes,
                  host + i * bytes);
    ok = ok && decode(&work, error);
    ok = end_round(&work, true, ok ? error : NULL) && ok;
    rc_cache_leave(engine->host.cache);
    return ok;
}

rc_frame_source rc_decode_passes_source(rc_decode_passes *self) {
    return (rc_frame_source){decode_for_cache, self, self->stagings->bytes, self->decoder->name};
}
