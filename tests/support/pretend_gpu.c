/* Linked into a daemon in place of the CUDA back end: the CPU's, with a GPU's separate memory. So
 * staging, uploads and the host's cache are tested on any machine. */
#include "kernels/image/decoder.h"

#include <string.h>

static rc_pool *pool;
static const rc_backend_ops *cpu;
static rc_backend_ops pretended;

static void close_with_pool(rc_backend *backend) {
    cpu->close(backend);
    rc_pool_close(pool);
}

static bool decode_and_upload(rc_decoder *decoder, rc_jpeg_list *list, rc_error *error) {
    if (!cpu->decode(decoder, list, error))
        return false;
    for (const rc_jpeg *jpeg = list->jpegs; jpeg < list->jpegs + list->count; jpeg++)
        memcpy(jpeg->pixels, jpeg->host_pixels, rc_frame_bytes(jpeg->shape));
    return true;
}

bool rc_backend_open_cuda(int gpu, rc_backend **backend, rc_error *error) {
    (void)gpu;
    if (!rc_pool_open(1, &pool, error) || !rc_backend_open_cpu(pool, backend, error))
        return false;
    pretended = *(cpu = (*backend)->ops);
    pretended.close = close_with_pool;
    pretended.decode = decode_and_upload;
    (*backend)->ops = &pretended;
    (*backend)->is_gpu = true;
    return true;
}
