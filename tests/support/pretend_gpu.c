/* Linked into a daemon in place of the CUDA back end: the CPU's, with a GPU's separate memory. So
 * staging, uploads and the host's cache are tested on any machine.
 *
 * A queue does its work only when it is waited for, which is as late as a GPU may. So a missing
 * wait, or a buffer that is reused too soon, gives a wrong batch every time.
 *
 * With PRETEND_GPU_FAULT=N its Nth gather faults, and like a GPU it then fails for good. */
#include "kernels/image/decoder.h"
#include "kernels/image/recipe.h"
#include "kernels/ops/job.h"

#include <stdatomic.h>
#include <stdlib.h>

typedef struct task {
    enum { COPY, GATHER, OP, TRANSFORM } kind;
    union {
        rc_copy copy;
        struct {
            const rc_gatherer *gatherer;
            rc_plan plan;
            rc_kernel kernel;
        };
        rc_op_job op;
        rc_image_job image;
    };
    struct task *next;
} task;

typedef struct late_queue {
    rc_backend *backend;
    rc_queue *prompt; /* the CPU's */
    task *first, **end;
} late_queue;

static rc_pool *pool;
static const rc_backend_ops *cpu;
static rc_backend_ops pretended;
static atomic_llong gathers_to_fault = INT64_MAX;

static bool check(rc_backend *backend, rc_error *error) {
    (void)backend;
    return gathers_to_fault > 0 || rc_fail(error, RC_ERROR_DEVICE, "a kernel has faulted");
}

static bool put_off(void *queue, task work, rc_error *error) {
    late_queue *own = queue;
    task *kept = malloc(sizeof *kept);
    if (!kept)
        return rc_fail_memory(error);
    *kept = work;
    *own->end = kept;
    own->end = &kept->next;
    return true;
}

static bool carry_out(const late_queue *own, const task *work, rc_error *error) {
    gathers_to_fault -= work->kind == GATHER;
    if (!check(own->backend, error))
        return false;
    if (work->kind == COPY)
        return cpu->copy(own->prompt, work->copy.to, work->copy.from, work->copy.bytes, error);
    if (work->kind == GATHER)
        return cpu->gather(own->prompt, work->gatherer, work->plan, work->kernel, error);
    return work->kind == OP ? cpu->run_op(own->backend, NULL, &work->op, error)
                            : cpu->transform(own->backend, NULL, &work->image, error);
}

static bool catch_up(rc_queue *queue, double *seconds, rc_error *error) {
    late_queue *own = (late_queue *)queue;
    bool ok = true;
    for (task *work; (work = own->first); free(work)) {
        ok = ok && carry_out(own, work, error);
        own->first = work->next;
    }
    own->end = &own->first;
    return ok && cpu->wait(own->prompt, seconds, error);
}

static bool open_queue(rc_backend *backend, rc_queue **queue, rc_error *error) {
    late_queue *own = malloc(sizeof *own);
    if (!own)
        return rc_fail_memory(error);
    *own = (late_queue){.backend = backend, .end = &own->first};
    if (!cpu->queue_open(backend, &own->prompt, error)) {
        free(own);
        return false;
    }
    *queue = (rc_queue *)own;
    return true;
}

static void close_queue(rc_queue *queue) {
    catch_up(queue, NULL, NULL);
    cpu->queue_close(((late_queue *)queue)->prompt);
    free(queue);
}

static void time_nothing(rc_queue *queue, bool start) {
    (void)queue, (void)start;
}

static void *stream_of(rc_queue *queue) {
    return queue;
}

static bool copy(rc_queue *queue, void *to, const void *from, size_t bytes, rc_error *error) {
    return put_off(queue, (task){COPY, .copy = {to, from, bytes}}, error);
}

static bool copy_list(rc_queue *queue, const rc_copy *copies, size_t count, rc_error *error) {
    while (count > 0)
        if (!put_off(queue, (task){COPY, .copy = copies[--count]}, error))
            return false;
    return true;
}

static bool gather(rc_queue *queue, const rc_gatherer *gatherer, rc_plan plan, rc_kernel kernel,
                   rc_error *error) {
    return put_off(queue, (task){GATHER, .gatherer = gatherer, .plan = plan, .kernel = kernel},
                   error);
}

static bool run_op(rc_backend *backend, void *stream, const rc_op_job *job, rc_error *error) {
    (void)backend;
    return put_off(stream, (task){OP, .op = *job}, error);
}

static bool transform(rc_backend *backend, void *stream, const rc_image_job *job, rc_error *error) {
    (void)backend;
    return put_off(stream, (task){TRANSFORM, .image = *job}, error);
}

static bool decode_and_upload(rc_decoder *decoder, rc_jpeg_list *list, rc_error *error) {
    bool ok = cpu->decode(decoder, list, error);
    for (const rc_jpeg *jpeg = list->jpegs; ok && jpeg < list->jpegs + list->count; jpeg++)
        ok = copy(list->queue, jpeg->pixels, jpeg->host_pixels, rc_frame_bytes(jpeg->shape), error);
    return ok;
}

static void close_with_pool(rc_backend *backend) {
    cpu->close(backend);
    rc_pool_close(pool);
}

bool rc_backend_open_cuda(int gpu, rc_backend **backend, rc_error *error) {
    (void)gpu;
    const char *fault = getenv("PRETEND_GPU_FAULT");
    if (fault)
        gathers_to_fault = strtoll(fault, NULL, 10);
    if (!rc_pool_open(1, &pool, error) || !rc_backend_open_cpu(pool, backend, error))
        return false;
    pretended = *(cpu = (*backend)->ops);
    pretended.check = check;
    pretended.close = close_with_pool;
    pretended.queue_open = open_queue;
    pretended.queue_close = close_queue;
    pretended.wait = catch_up;
    pretended.time = time_nothing;
    pretended.queue_stream = stream_of;
    pretended.copy = copy;
    pretended.copy_list = copy_list;
    pretended.gather = gather;
    pretended.run_op = run_op;
    pretended.transform = transform;
    pretended.decode = decode_and_upload;
    (*backend)->ops = &pretended;
    (*backend)->is_gpu = true;
    return true;
}
