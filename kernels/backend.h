/* The one table of operations. cpu/ and cuda/ each fill it, and give the same bytes.
 *
 * "Device" means where a back end computes: the GPU, or the host itself. Any thread may call a back
 * end at any time, but a queue belongs to one thread at a time. */
#pragma once

#include "kernels/plan.h"
#include "kernels/pool.h"
#include "proto/dtype.h"
#include "proto/error.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum rc_kernel { RC_KERNEL_AUTO, RC_KERNEL_OPTIMIZED, RC_KERNEL_BASELINE } rc_kernel;

/* The dense call: out[b, j] is data[b] interpolated linearly at targets[b, j], as numpy.interp
 * does it. The ends are held, a target on a stamp is that row bit for bit (the last of equal
 * stamps), and a NaN target gives NaN. Arrays are contiguous and aligned to their elements. */
typedef struct rc_resample {
    const void *data;    /* [batch, sources, width] of `dtype` */
    const void *stamps;  /* [batch, sources] of `time_dtype`, never decreasing */
    const void *targets; /* [batch, target_count] of `time_dtype`, in any order */
    void *out;           /* [batch, target_count, width] of `dtype` */
    int64_t batch, sources, target_count, width;
    rc_dtype dtype;      /* any float type */
    rc_dtype time_dtype; /* float32 or float64 */
} rc_resample;

/* Device memory that another process can map through `fd`. It lives until both have let go. */
typedef struct rc_shared_memory {
    void *base;
    size_t bytes; /* as asked for, rounded up to the back end's granularity */
    int fd;
} rc_shared_memory;

typedef struct rc_copy {
    void *to;
    const void *from;
    size_t bytes;
} rc_copy;

typedef struct rc_backend rc_backend;
typedef struct rc_queue rc_queue;         /* work that runs in order */
typedef struct rc_gatherer rc_gatherer;   /* a recipe, made ready for a back end */
typedef struct rc_op_job rc_op_job;       /* kernels/ops/job.h */
typedef struct rc_image_job rc_image_job; /* kernels/image/recipe.h */
typedef struct rc_decoder rc_decoder;     /* kernels/image/decoder.h, like the next two */
typedef struct rc_decoder_options rc_decoder_options;
typedef struct rc_jpeg_list rc_jpeg_list;

typedef struct rc_backend_ops {
    void (*close)(rc_backend *backend);
    /* Waits for all work, and fails if the device can take no more from this process. */
    bool (*check)(rc_backend *backend, rc_error *error);

    /* Aligned to 256 bytes, and on the host whole pages to a page. Running out is
     * RC_ERROR_RESOURCE, and the back end stays usable. */
    bool (*alloc)(rc_backend *backend, size_t bytes, void **memory, rc_error *error);
    void (*free)(rc_backend *backend, void *memory);
    /* Zero-filled, so that no client sees another's bytes. */
    bool (*alloc_shared)(rc_backend *backend, size_t bytes, rc_shared_memory *memory,
                         rc_error *error);
    void (*free_shared)(rc_backend *backend, rc_shared_memory *memory);
    /* Makes copies from and to page-aligned host memory fast. */
    bool (*pin)(rc_backend *backend, void *host, size_t bytes, rc_error *error);
    void (*unpin)(rc_backend *backend, void *host);

    bool (*queue_open)(rc_backend *backend, rc_queue **queue, rc_error *error);
    void (*queue_close)(rc_queue *queue); /* waits for its work first */
    /* Sleeps until the queue's work is done. `seconds`, if not NULL, receives the device's time for
     * the gathers and other timed work since it was last asked. */
    bool (*wait)(rc_queue *queue, double *seconds, rc_error *error);
    /* Work that is queued between a start and a stop is timed. No gather or wait lies between. */
    void (*time)(rc_queue *queue, bool start);
    /* Between host and device in either direction. Both sides must stay as they are until wait. */
    bool (*copy)(rc_queue *queue, void *to, const void *from, size_t bytes, rc_error *error);
    /* The same for many, in any order. From pinned memory it keeps the bus busier. */
    bool (*copy_list)(rc_queue *queue, const rc_copy *copies, size_t count, rc_error *error);

    /* `recipe` and its arrays are on the host, and outlive the gatherer. */
    bool (*gatherer_open)(rc_backend *backend, const rc_recipe *recipe, rc_gatherer **gatherer,
                          rc_error *error);
    void (*gatherer_close)(rc_gatherer *gatherer);
    size_t (*gatherer_bytes)(const rc_recipe *recipe); /* that it takes on the device */
    /* Writes every tensor of the plan's samples. `kernel` is not RC_KERNEL_AUTO. */
    bool (*gather)(rc_queue *queue, const rc_gatherer *gatherer, rc_plan plan, rc_kernel kernel,
                   rc_error *error);

    /* Runs in the caller's cudaStream_t (the CPU ignores it) and neither waits nor allocates, so a
     * CUDA graph can capture it. The caller's current device is left as it was. */
    bool (*resample)(rc_backend *backend, void *stream, const rc_resample *job, rc_kernel kernel,
                     rc_error *error);
    /* A fused op, on the same terms. The back ends agree on these only to within rounding. */
    bool (*run_op)(rc_backend *backend, void *stream, const rc_op_job *job, rc_error *error);
    /* The image stages, on the same terms. A list of frames serves for one call. */
    bool (*transform)(rc_backend *backend, void *stream, const rc_image_job *job, rc_error *error);
    /* The stream in which those three take their turn in a queue. */
    void *(*queue_stream)(rc_queue *queue);

    /* A decoder of JPEGs belongs to one thread at a time. Closing takes NULL. */
    bool (*decoder_open)(rc_backend *backend, const rc_decoder_options *options,
                         rc_decoder **decoder, rc_error *error);
    void (*decoder_close)(rc_decoder *decoder);
    /* The back ends agree on the pixels to within a few levels. No queued work may still use their
     * memory, since a hardware decoder waits for no stream. That and the JPEGs' bytes stay as they
     * are until the list's queue has been waited for, after a failure too. */
    bool (*decode)(rc_decoder *decoder, rc_jpeg_list *list, rc_error *error);
} rc_backend_ops;

struct rc_backend {
    const rc_backend_ops *ops;
    bool is_gpu;
    char name[256];
    uint8_t uuid[16];   /* zeros for the CPU */
    size_t memory;      /* bytes on the device */
    size_t granularity; /* an allocation takes a multiple of this */
};

/* `pool` outlives the back end. */
bool rc_backend_open_cpu(rc_pool *pool, rc_backend **backend, rc_error *error);

/* Fails with RC_ERROR_DEVICE, saying why, without that GPU, a driver or CUDA in this build. */
bool rc_backend_open_cuda(int gpu, rc_backend **backend, rc_error *error);

const char *rc_kernel_name(rc_kernel kernel); /* "auto", "optimized" or "baseline" */
bool rc_kernel_parse(const char *name, rc_kernel *kernel);

#ifdef __cplusplus
}
#endif
