/* One core cannot copy images as fast as the daemon makes them. */
#include "client/python/native/native.h"

enum { THREADS = 8, BLOCK_BYTES = 512 << 10, BYTES_WORTH_THREADS = 2 << 20 };

typedef struct parallel_copy {
    char *to;
    const char *from;
} parallel_copy;

static void copy_block(void *context, int64_t begin, int64_t end) {
    const parallel_copy *work = context;
    memcpy(work->to + begin, work->from + begin, (size_t)(end - begin));
}

static int64_t bytes_of(const DLTensor *tensor) {
    int64_t bytes = tensor->dtype.bits / 8;
    for (int axis = 0; axis < tensor->ndim; axis++)
        bytes *= tensor->shape[axis];
    return bytes;
}

bool rc_py_copy_batch(const rc_loader *loader, const rc_batch *batch, void **addresses,
                      void *stream, rc_pool **pool, rc_error *error) {
    for (size_t i = 0; i < rc_num_tensors(loader); i++) {
        const DLTensor *form = rc_tensor_form(loader, i);
        if (form->device.device_type != kDLCPU || bytes_of(form) < BYTES_WORTH_THREADS ||
            (!*pool && !rc_pool_open(THREADS, pool, NULL)))
            continue;
        const DLTensor *tensor = rc_batch_tensor(batch, rc_tensor_name(loader, i));
        rc_pool_run(*pool, bytes_of(tensor), BLOCK_BYTES, copy_block,
                    &(parallel_copy){addresses[i], tensor->data});
        addresses[i] = NULL;
    }
    return rc_batch_copy(batch, addresses, stream, error) == RC_OK;
}
