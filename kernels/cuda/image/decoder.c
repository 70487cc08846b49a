/* Plain JPEGs go to nvJPEG, in lanes that run side by side. The rest, and any that it refuses, are
 * decoded on the host and copied. */
#include "kernels/cuda/image/decoder.h"

#include "kernels/cuda/device.h"
#include "kernels/cuda/image/nvjpeg.h"

#include <stdio.h>
#include <stdlib.h>

/* The hardware is fastest with one lane and long calls. Without it each lane keeps a core busy with
 * Huffman codes, and needs memory for every frame of a call. */
enum { HARDWARE_LANES = 1, HARDWARE_CALL = 128, SOFTWARE_LANES = 8, SOFTWARE_CALL = 8 };

/* A bound on what nvJPEG allocates for a lane: so many decoded frames, and a little more. */
enum { LANE_FRAMES = 32, LANE_BYTES = 4 << 20 };

typedef struct lane {
    rc_queue *queue;
    rc_nvjpeg_state *state;
    int32_t count; /* in the next call */
    const rc_jpeg *jpegs[HARDWARE_CALL];
    const uint8_t *bytes[HARDWARE_CALL];
    size_t sizes[HARDWARE_CALL];
    rc_nvjpeg_image images[HARDWARE_CALL];
} lane;

typedef struct gpu_decoder {
    rc_decoder base;
    rc_queue *queue; /* for frames from the host */
    rc_nvjpeg library;
    rc_nvjpeg_handle *handle; /* NULL without nvJPEG */
    int32_t call_size, lane_count;
    lane lanes[SOFTWARE_LANES];
} gpu_decoder;

static const rc_gpu *gpu_of(const gpu_decoder *self) {
    return (const rc_gpu *)self->base.backend;
}

void rc_gpu_decoder_close(rc_decoder *decoder) {
    gpu_decoder *self = (gpu_decoder *)decoder;
    if (self && rc_gpu_enter(gpu_of(self), NULL)) {
        for (lane *each = self->lanes; each < self->lanes + self->lane_count; each++) {
            if (each->state)
                self->library.state_destroy(each->state);
            rc_gpu_queue_close(each->queue);
        }
        if (self->handle)
            self->library.destroy(self->handle);
        rc_gpu_queue_close(self->queue);
        rc_gpu_leave(gpu_of(self), true);
    }
    free(self);
}

static int create_handle(gpu_decoder *self, int backend) {
    rc_nvjpeg_handle *handle;
    int status = self->library.create(backend, NULL, NULL, RC_NVJPEG_INTERPOLATE_CHROMA, &handle);
    if (status == RC_NVJPEG_SUCCESS)
        self->handle = handle;
    return status;
}

static bool open_lanes(gpu_decoder *self, const rc_decoder_options *options, size_t wanted,
                       rc_error *error) {
    size_t lane_bytes = LANE_FRAMES * options->frame_bytes + LANE_BYTES;
    size_t affordable = options->spare_bytes / lane_bytes, threads = rc_pool_threads(options->pool);
    wanted = wanted < threads ? wanted : threads;
    wanted = wanted < affordable ? wanted : affordable;
    self->lane_count = wanted ? (int32_t)wanted : 1;
    self->base.device_bytes = self->lane_count * lane_bytes;
    for (lane *each = self->lanes; each < self->lanes + self->lane_count; each++)
        if (!rc_gpu_queue_open(self->base.backend, &each->queue, error) ||
            !rc_nvjpeg_ok(self->library.state_create(self->handle, &each->state), "start", error))
            return false;
    return true;
}

/* nvJPEG's back end with Huffman decoding on the GPU is not used: its pixels depend on how many
 * frames share a call. */
static bool start_nvjpeg(gpu_decoder *self, bool *hardware, rc_error *error) {
    int status =
        *hardware ? create_handle(self, RC_NVJPEG_BACKEND_HARDWARE) : RC_NVJPEG_ARCH_MISMATCH;
    *hardware = status == RC_NVJPEG_SUCCESS;
    if (!*hardware && status != RC_NVJPEG_ALLOCATOR_FAILURE)
        status = create_handle(self, RC_NVJPEG_BACKEND_HYBRID);
    return rc_nvjpeg_ok(status, "start", error);
}

/* A lack of memory is an error rather than a reason to fall back, which would change pixels. */
static bool open_nvjpeg(gpu_decoder *self, const rc_decoder_options *options, rc_error *error) {
    rc_error absence;
    bool hardware = !options->shun_hardware;
    if (!rc_nvjpeg_load(&self->library, &absence) || !start_nvjpeg(self, &hardware, &absence)) {
        snprintf(self->base.name, sizeof self->base.name, "libjpeg-turbo, since %.400s",
                 absence.message);
        return absence.status != RC_ERROR_RESOURCE ||
               rc_fail(error, absence.status, "%s", absence.message);
    }
    snprintf(self->base.name, sizeof self->base.name, "nvJPEG %s the hardware decoder",
             hardware ? "with" : "without");
    self->call_size = hardware ? HARDWARE_CALL : SOFTWARE_CALL;
    return open_lanes(self, options, hardware ? HARDWARE_LANES : SOFTWARE_LANES, error);
}

bool rc_gpu_decoder_open(rc_backend *backend, const rc_decoder_options *options,
                         rc_decoder **decoder, rc_error *error) {
    gpu_decoder *self = calloc(1, sizeof *self);
    if (!self)
        return rc_fail_memory(error);
    self->base = (rc_decoder){.backend = backend, .pool = options->pool};
    bool ok = rc_gpu_queue_open(backend, &self->queue, error) &&
              rc_gpu_enter(gpu_of(self), error) &&
              rc_gpu_leave(gpu_of(self), open_nvjpeg(self, options, error));
    if (ok)
        *decoder = &self->base;
    else
        rc_gpu_decoder_close(&self->base);
    return ok;
}

static bool is_refusal(int status) {
    return status == RC_NVJPEG_BAD_JPEG || status == RC_NVJPEG_NOT_SUPPORTED ||
           status == RC_NVJPEG_NOT_IMPLEMENTED || status == RC_NVJPEG_INCOMPLETE;
}

static bool call_nvjpeg(const gpu_decoder *self, lane *own, int32_t first, int32_t count,
                        bool *refused, rc_error *error) {
    int output = own->jpegs[first]->shape.channels == 1 ? RC_NVJPEG_OUTPUT_GREY
                                                        : RC_NVJPEG_OUTPUT_RGB_INTERLEAVED;
    int status = self->library.batch_begin(self->handle, own->state, count, 1, output);
    if (status == RC_NVJPEG_SUCCESS)
        status = self->library.batch_decode(self->handle, own->state, own->bytes + first,
                                            own->sizes + first, own->images + first,
                                            rc_gpu_queue_stream(own->queue));
    *refused = is_refusal(status);
    return rc_gpu_wait(own->queue, NULL, error) &&
           (*refused || rc_nvjpeg_ok(status, "decode", error));
}

/* After a refusal each JPEG is tried alone, so that none suffers for the company that it kept. */
static bool flush(const gpu_decoder *self, lane *own, rc_error *error) {
    int32_t count = own->count;
    bool refused = false, refused_alone;
    own->count = 0;
    if (count > 0 && !call_nvjpeg(self, own, 0, count, &refused, error))
        return false;
    for (int32_t i = 0; refused && i < count; i++) {
        if (!call_nvjpeg(self, own, i, 1, &refused_alone, error))
            return false;
        if (refused_alone)
            *own->jpegs[i]->verdict = RC_VERDICT_LIBJPEG;
    }
    return true;
}

static bool decode_share(const gpu_decoder *self, lane *own, const rc_jpeg_list *list,
                         int64_t first, rc_error *error) {
    for (int64_t i = first; i < list->count; i += self->lane_count) {
        const rc_jpeg *jpeg = &list->jpegs[i];
        if (*jpeg->verdict != RC_VERDICT_PLAIN)
            continue;
        bool joins = own->count == 0 || (own->count < self->call_size &&
                                         own->jpegs[0]->shape.channels == jpeg->shape.channels);
        if (!joins && !flush(self, own, error))
            return false;
        own->jpegs[own->count] = jpeg;
        own->bytes[own->count] = jpeg->bytes;
        own->sizes[own->count] = jpeg->size;
        own->images[own->count++] = (rc_nvjpeg_image){
            {jpeg->pixels}, {(size_t)jpeg->shape.width * (size_t)jpeg->shape.channels}};
    }
    return flush(self, own, error);
}

typedef struct decoding {
    gpu_decoder *self;
    const rc_jpeg_list *list;
} decoding;

static bool run_lane(void *context, int64_t index, rc_error *error) {
    const decoding *work = context;
    gpu_decoder *self = work->self;
    return rc_gpu_enter(gpu_of(self), error) &&
           rc_gpu_leave(gpu_of(self),
                        decode_share(self, &self->lanes[index], work->list, index, error));
}

static bool upload_rest(gpu_decoder *self, const rc_jpeg_list *list, rc_error *error) {
    bool ok = true, copied = false;
    for (const rc_jpeg *jpeg = list->jpegs; ok && jpeg < list->jpegs + list->count; jpeg++) {
        if (self->handle && *jpeg->verdict == RC_VERDICT_PLAIN)
            continue;
        ok = rc_gpu_copy(self->queue, jpeg->pixels, jpeg->host_pixels, rc_frame_bytes(jpeg->shape),
                         error);
        copied = true;
    }
    return !copied || (rc_gpu_wait(self->queue, NULL, ok ? error : NULL) && ok);
}

bool rc_gpu_decode(rc_decoder *decoder, rc_jpeg_list *list, rc_error *error) {
    gpu_decoder *self = (gpu_decoder *)decoder;
    return rc_vet_jpegs(decoder->pool, list, error) &&
           rc_pool_try(decoder->pool, self->lane_count, run_lane, &(decoding){self, list}, NULL,
                       error) &&
           rc_decode_on_host(decoder->pool, list, !self->handle, error) &&
           upload_rest(self, list, error);
}
