/* Plain JPEGs go to nvJPEG, in lanes that run side by side. The rest, and any that it refuses, are
 * decoded on the host and copied. */
#include "kernels/cuda/image/decoder.h"

#include "kernels/cuda/device.h"
#include "kernels/cuda/image/nvjpeg.h"

#include <stdio.h>
#include <stdlib.h>

/* The hardware is fastest with one thread that takes the lanes by turns. Beside a busy trainer a
 * long call waits for the GPU after every few frames, while short calls in several lanes share one
 * wait; SHORT_CALL is a frame for each of an H100's decoders. With fewer lanes long calls win. */
enum { HARDWARE_LANES = 4, SHORT_CALL = 7, LONG_CALL = 128 };

/* Without it each lane keeps a core busy with Huffman codes, and needs memory for a whole call. */
enum { SOFTWARE_LANES = 8, SOFTWARE_CALL = 8 };

/* A bound on what nvJPEG allocates for a lane: so many decoded frames, and a little more. */
enum { LANE_FRAMES = 32, LANE_BYTES = 4 << 20 };

typedef struct lane {
    rc_queue *queue;
    rc_nvjpeg_state *state;
    cudaEvent_t ended; /* its last call */
    bool busy;         /* that call may still be running */
    int32_t count;     /* in the next call */
    const rc_jpeg *jpegs[LONG_CALL];
    const uint8_t *bytes[LONG_CALL];
    size_t sizes[LONG_CALL];
    rc_nvjpeg_image images[LONG_CALL];
} lane;

typedef struct gpu_decoder {
    rc_decoder base;
    rc_nvjpeg library;
    rc_nvjpeg_handle *handle; /* NULL without nvJPEG */
    int32_t call_size, lane_count, thread_count;
    int32_t turn; /* the lane for the next call, where one thread has them all */
    lane lanes[SOFTWARE_LANES];
} gpu_decoder;

static const rc_gpu *gpu_of(const gpu_decoder *self) {
    return (const rc_gpu *)self->base.backend;
}

void rc_gpu_decoder_close(rc_decoder *decoder) {
    gpu_decoder *self = (gpu_decoder *)decoder;
    if (self && rc_gpu_enter(gpu_of(self), NULL)) {
        for (lane *each = self->lanes; each < self->lanes + self->lane_count; each++) {
            rc_gpu_queue_close(each->queue);
            if (each->state)
                self->library.state_destroy(each->state);
            if (each->ended)
                cudaEventDestroy(each->ended);
        }
        if (self->handle)
            self->library.destroy(self->handle);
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
    size_t affordable = options->spare_bytes / lane_bytes;
    wanted = wanted < affordable ? wanted : affordable;
    self->lane_count = wanted ? (int32_t)wanted : 1;
    self->base.device_bytes = self->lane_count * lane_bytes;
    for (lane *each = self->lanes; each < self->lanes + self->lane_count; each++)
        if (!rc_gpu_queue_open(self->base.backend, &each->queue, error) ||
            !rc_cuda_ok(cudaEventCreateWithFlags(&each->ended,
                                                 cudaEventBlockingSync | cudaEventDisableTiming),
                        "create an event", error) ||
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
    int threads = rc_pool_threads(options->pool);
    int lanes = hardware ? HARDWARE_LANES : threads < SOFTWARE_LANES ? threads : SOFTWARE_LANES;
    if (!open_lanes(self, options, (size_t)lanes, error))
        return false;
    self->call_size = !hardware                   ? SOFTWARE_CALL
                      : self->lane_count == lanes ? SHORT_CALL
                                                  : LONG_CALL;
    self->thread_count = hardware ? 1 : self->lane_count;
    return true;
}

bool rc_gpu_decoder_open(rc_backend *backend, const rc_decoder_options *options,
                         rc_decoder **decoder, rc_error *error) {
    gpu_decoder *self = calloc(1, sizeof *self);
    if (!self)
        return rc_fail_memory(error);
    self->base = (rc_decoder){.backend = backend, .pool = options->pool};
    bool ok = rc_gpu_enter(gpu_of(self), error) &&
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

static bool await_lane(lane *own, rc_error *error) {
    bool was_busy = own->busy;
    own->busy = false;
    return !was_busy || rc_cuda_ok(cudaEventSynchronize(own->ended), "decode JPEGs", error);
}

/* The lane is idle. It stays busy after a call that was taken. */
static bool call_nvjpeg(const gpu_decoder *self, lane *own, int32_t first, int32_t count,
                        bool *refused, rc_error *error) {
    cudaStream_t stream = rc_gpu_queue_stream(own->queue);
    int output = own->jpegs[first]->shape.channels == 1 ? RC_NVJPEG_OUTPUT_GREY
                                                        : RC_NVJPEG_OUTPUT_RGB_INTERLEAVED;
    int status = self->library.batch_begin(self->handle, own->state, count, 1, output);
    if (status == RC_NVJPEG_SUCCESS)
        status = self->library.batch_decode(self->handle, own->state, own->bytes + first,
                                            own->sizes + first, own->images + first, stream);
    *refused = is_refusal(status);
    own->busy = rc_cuda_ok(cudaEventRecord(own->ended, stream), "decode JPEGs", error);
    return own->busy && (status == RC_NVJPEG_SUCCESS || await_lane(own, error)) &&
           (*refused || rc_nvjpeg_ok(status, "decode", error));
}

/* After a refusal each JPEG is tried alone, so that none suffers for the company that it kept. */
static bool flush(const gpu_decoder *self, lane *own, rc_error *error) {
    bool refused = false, refused_alone;
    if (!call_nvjpeg(self, own, 0, own->count, &refused, error))
        return false;
    for (int32_t i = 0; refused && i < own->count; i++) {
        if (!call_nvjpeg(self, own, i, 1, &refused_alone, error) || !await_lane(own, error))
            return false;
        if (refused_alone)
            *own->jpegs[i]->verdict = RC_VERDICT_LIBJPEG;
    }
    return true;
}

/* Lists a call's JPEGs from `*next` on, which is plain, and moves that past them. */
static void fill_lane(const gpu_decoder *self, lane *own, const rc_jpeg_list *list, int64_t *next) {
    int32_t channels = list->jpegs[*next].shape.channels;
    for (own->count = 0; *next < list->count && own->count < self->call_size;
         *next += self->thread_count) {
        const rc_jpeg *jpeg = &list->jpegs[*next];
        if (*jpeg->verdict != RC_VERDICT_PLAIN)
            continue;
        if (jpeg->shape.channels != channels)
            break;
        own->jpegs[own->count] = jpeg;
        own->bytes[own->count] = jpeg->bytes;
        own->sizes[own->count] = jpeg->size;
        own->images[own->count++] =
            (rc_nvjpeg_image){{jpeg->pixels}, {(size_t)jpeg->shape.width * (size_t)channels}};
    }
}

static bool decode_share(gpu_decoder *self, const rc_jpeg_list *list, int64_t thread,
                         rc_error *error) {
    for (int64_t next = thread; next < list->count;) {
        if (*list->jpegs[next].verdict != RC_VERDICT_PLAIN) {
            next += self->thread_count;
            continue;
        }
        if (self->thread_count == 1)
            self->turn = (self->turn + 1) % self->lane_count;
        lane *own = &self->lanes[thread + self->turn];
        if (!await_lane(own, error))
            return false;
        fill_lane(self, own, list, &next);
        if (!flush(self, own, error))
            return false;
    }
    return true;
}

typedef struct decoding {
    gpu_decoder *self;
    const rc_jpeg_list *list;
} decoding;

static bool run_thread(void *context, int64_t index, rc_error *error) {
    const decoding *work = context;
    gpu_decoder *self = work->self;
    return rc_gpu_enter(gpu_of(self), error) &&
           rc_gpu_leave(gpu_of(self), decode_share(self, work->list, index, error));
}

static bool put_behind_lanes(const gpu_decoder *self, rc_queue *queue, rc_error *error) {
    if (!rc_gpu_enter(gpu_of(self), error))
        return false;
    cudaError_t status = cudaSuccess;
    for (int32_t i = 0; i < self->lane_count && status == cudaSuccess; i++)
        if (self->lanes[i].busy)
            status = cudaStreamWaitEvent(rc_gpu_queue_stream(queue), self->lanes[i].ended, 0);
    return rc_gpu_leave(gpu_of(self), rc_cuda_ok(status, "decode JPEGs", error));
}

static bool upload_rest(const gpu_decoder *self, const rc_jpeg_list *list, rc_error *error) {
    for (const rc_jpeg *jpeg = list->jpegs; jpeg < list->jpegs + list->count; jpeg++)
        if (!(self->handle && *jpeg->verdict == RC_VERDICT_PLAIN) &&
            !rc_gpu_copy(list->queue, jpeg->pixels, jpeg->host_pixels, rc_frame_bytes(jpeg->shape),
                         error))
            return false;
    return true;
}

bool rc_gpu_decode(rc_decoder *decoder, rc_jpeg_list *list, rc_error *error) {
    gpu_decoder *self = (gpu_decoder *)decoder;
    bool ok = rc_validate_jpegs(decoder->pool, list, error) &&
              rc_pool_try(decoder->pool, self->thread_count, run_thread, &(decoding){self, list},
                          NULL, error);
    ok = put_behind_lanes(self, list->queue, ok ? error : NULL) && ok;
    return ok && rc_decode_on_host(decoder->pool, list, !self->handle, error) &&
           upload_rest(self, list, error);
}
