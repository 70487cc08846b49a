#include "daemon/engine/frames/frames.h"

#include "daemon/engine/frames/augment.h"

#include <stdlib.h>

/* Of frames to read or decode. A burst's first batch waits for its last. */
enum { CPU_BURST_BYTES = 64 << 20, GPU_BURST_BYTES = 256 << 20 };
enum { FRAMES_WORTH_A_THREAD = 2048 };

static size_t measure_episode(rc_frames *self, const rc_episode *episode) {
    size_t sample_bytes = 0;
    for (int32_t o = 0; o < self->images->output_count; o++) {
        const rc_output_spec *spec = self->images->outputs[o].spec;
        for (int32_t i = 0; i < spec->from_count; i++) {
            const rc_view *view = &episode->streams[spec->from[i]].view;
            size_t bytes = rc_row_bytes(&view->row);
            size_t *largest = rc_codec_uses_backend(view->codec) ? &self->load.largest_decoded
                                                                 : &self->load.largest_read;
            *largest = bytes > *largest ? bytes : *largest;
            sample_bytes += (bytes + sizeof(rc_job_frame)) * (size_t)spec->step_count;
        }
    }
    return sample_bytes;
}

void rc_frames_open(rc_frames *self, rc_engine *engine, const rc_transform_plans *plans,
                    const rc_image_outputs *images, const rc_residency *residency,
                    uint32_t batch_size) {
    const rc_index *index = plans->index;
    *self = (rc_frames){.engine = engine,
                        .index = index,
                        .spec = plans->spec,
                        .images = images,
                        .residency = residency};
    for (int32_t o = 0; o < images->output_count; o++) {
        const rc_output_spec *spec = images->outputs[o].spec;
        self->per_sample += (size_t)spec->step_count * (size_t)spec->from_count;
    }
    for (int32_t e = 0; e < index->episode_count; e++) {
        size_t bytes = measure_episode(self, &index->episodes[e]) * batch_size;
        self->load.batch_bytes = bytes > self->load.batch_bytes ? bytes : self->load.batch_bytes;
    }
}

void rc_frames_close(rc_frames *self) {
    rc_frames_close_buffers(self);
    free(self->samples);
    free(self->uses);
    *self = (rc_frames){0};
}

bool rc_frames_open_buffers(rc_frames *self, rc_queue *queue, rc_error *error) {
    return self->per_sample == 0 ||
           rc_decode_passes_open(&self->passes, self->engine, queue, self->images, self->residency,
                                 self->load, error);
}

void rc_frames_close_buffers(rc_frames *self) {
    rc_decode_passes_close(&self->passes);
}

uint32_t rc_frames_burst(const rc_frames *self, uint32_t most) {
    if (self->per_sample == 0 || rc_residency_is_whole(self->residency))
        return most;
    size_t bytes = self->engine->device.backend->is_gpu ? GPU_BURST_BYTES : CPU_BURST_BYTES;
    size_t batches = bytes / self->load.batch_bytes + 1;
    return batches < most ? (uint32_t)batches : most;
}

void rc_frames_begin(rc_frames *self) {
    self->sample_count = 0;
}

/* Points the frame at its pixels on the device, or else notes their source. Returns whether that is
 * in a cache. */
static bool find_source(const rc_frames *self, int32_t episode, int32_t stream, int32_t row,
                        rc_frame_use *use) {
    const rc_view *view = &self->index->episodes[episode].streams[stream].view;
    const uint8_t *rows = rc_residency_find(self->residency, episode, stream, RC_CONTENT_ROWS);
    if (rows) {
        use->frame.pixels = rows + row * view->row.elements;
        return true;
    }
    use->stream = stream;
    use->episode = episode;
    use->row = row;
    rc_jpeg packet = {0};
    if (rc_codec_uses_backend(view->codec))
        rc_packet_shards_find(&self->residency->packets[stream], episode, row, &packet);
    return packet.bytes;
}

/* Lists one frame for each stream. The first writes the mask for all. Returns how many are in no
 * cache. */
static int32_t list_step(const rc_frames *self, const rc_image_output *output,
                         const rc_frame_sample *sample, int32_t step, rc_jitter jitter,
                         rc_frame_use *uses) {
    const rc_output_spec *spec = output->spec;
    const rc_episode *episode = &self->index->episodes[sample->episode];
    rc_target target =
        rc_target_of(&episode->anchors.clock, sample->anchor, spec->steps[step], spec->hz);
    int64_t position = (int64_t)sample->batch_index * spec->step_count + step;
    size_t frame_bytes = rc_frame_bytes(output->shape) * rc_dtype_size(output->dtype);
    char *out = sample->slot + output->offset + position * spec->from_count * frame_bytes;
    int32_t staged = 0;
    for (int32_t i = 0; i < spec->from_count; i++) {
        int32_t stream = spec->from[i];
        rc_pick pick = rc_stream_pick_at(&episode->streams[stream], target);
        uses[i] = (rc_frame_use){
            .frame = {.out = out + i * frame_bytes,
                      .jitter = jitter,
                      .bgr = self->spec->items[episode->item].streams[stream].bgr},
            .variant = output->variants[episode->item * spec->from_count + i],
            .stream = -1,
        };
        rc_draw_crop(output, sample->key, step, &self->images->variants[uses[i].variant].recipe,
                     &uses[i].frame);
        uses[0].frame.is_pad |= rc_pick_is_padding(pick);
        if (!rc_pick_is_blank(pick, spec->pad_zero))
            staged += !find_source(self, sample->episode, stream, pick.row, &uses[i]);
    }
    if (output->mask_offset >= 0)
        uses[0].frame.mask = (uint8_t *)sample->slot + output->mask_offset + position;
    return staged;
}

typedef struct frame_listing {
    const rc_frames *frames;
    atomic_size_t staged_frames, staged_samples;
} frame_listing;

static void list_frames(void *context, int64_t begin, int64_t end) {
    frame_listing *work = context;
    const rc_frames *self = work->frames;
    rc_frame_use *uses = self->uses + begin * self->per_sample;
    size_t frames = 0, samples = 0;
    for (const rc_frame_sample *sample = self->samples + begin; sample < self->samples + end;
         sample++) {
        size_t before = frames;
        for (int32_t o = 0; o < self->images->output_count; o++) {
            const rc_image_output *output = &self->images->outputs[o];
            rc_jitter jitter = rc_draw_jitter(output, sample->key);
            for (int32_t step = 0; step < output->spec->step_count; step++) {
                frames += (size_t)list_step(self, output, sample, step, jitter, uses);
                uses += output->spec->from_count;
            }
        }
        samples += frames > before && !sample->from_files;
    }
    work->staged_frames += frames;
    work->staged_samples += samples;
}

static bool grow(rc_frames *self) {
    size_t capacity = 2 * self->sample_capacity + 1;
    rc_frame_sample *samples = realloc(self->samples, capacity * sizeof *samples);
    self->samples = samples ? samples : self->samples;
    rc_frame_use *uses = realloc(self->uses, capacity * self->per_sample * sizeof *uses);
    self->uses = uses ? uses : self->uses;
    if (samples && uses)
        self->sample_capacity = capacity;
    return samples && uses;
}

bool rc_frames_add(rc_frames *self, const rc_frame_sample *sample, rc_error *error) {
    if (self->sample_count == self->sample_capacity && !grow(self))
        return rc_fail_memory(error);
    self->samples[self->sample_count++] = *sample;
    return true;
}

bool rc_frames_write(rc_frames *self, uint64_t *from_files, rc_error *error) {
    size_t count = self->sample_count * self->per_sample;
    if (count == 0)
        return true;
    rc_meter *meter = self->engine->meter;
    rc_phase before = rc_meter_enter(meter, RC_PHASE_PLAN);
    frame_listing work = {.frames = self};
    rc_pool_run(self->engine->pool, (int64_t)self->sample_count,
                (int64_t)(FRAMES_WORTH_A_THREAD / self->per_sample + 1), list_frames, &work);
    *from_files += work.staged_samples;
    rc_meter_add(meter, RC_COUNT_STAGED_ROWS, work.staged_frames);
    rc_meter_add(meter, RC_COUNT_CACHED_ROWS, count - work.staged_frames);
    rc_meter_enter(meter, self->load.largest_decoded && !rc_residency_is_whole(self->residency)
                              ? RC_PHASE_DECODE
                              : RC_PHASE_KERNELS);
    bool ok = rc_decode_passes_run(&self->passes, self->uses, count, error);
    rc_meter_enter(meter, before);
    return ok;
}
