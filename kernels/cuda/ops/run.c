/* The CUDA back end's entry for the fused ops, and the choice among kernels where there is one. */
#include "kernels/cuda/device.h"
#include "kernels/cuda/ops/blas.h"
#include "kernels/ops/table.h"

#include <dlfcn.h>
#include <stdlib.h>

bool rc_gpu_ops_open(rc_gpu *gpu, const struct cudaDeviceProp *properties, rc_error *error) {
    rc_op_device *device = gpu->op_device = calloc(1, sizeof *device);
    if (!device || !(device->blas = rc_blas_open()))
        return rc_fail_memory(error);
    device->multiprocessors = properties->multiProcessorCount;
    void *driver = properties->major == 9 ? dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL) : NULL;
    if (driver)
        device->encode_tensor_map = dlsym(driver, "cuTensorMapEncodeTiled");
    int version;
    device->starts_kernels_early =
        cudaDriverGetVersion(&version) == cudaSuccess && version >= 12030;
    return true;
}

void rc_gpu_ops_close(rc_gpu *gpu) {
    if (gpu->op_device && gpu->op_device->blas && rc_gpu_enter(gpu, NULL)) {
        rc_blas_close(gpu->op_device->blas);
        rc_gpu_leave(gpu, true);
    }
    free(gpu->op_device);
}

bool rc_gpu_run_op(rc_backend *backend, void *stream, const rc_op_job *job, rc_error *error) {
    const rc_gpu *gpu = (const rc_gpu *)backend;
    if (!rc_op_check(job, error))
        return false;
    if (rc_op_is_empty(job))
        return true;
    const rc_op *op = rc_op_at(job->op);
    if (!op->cuda)
        return rc_fail(error, RC_ERROR_USAGE, "%s runs only on the CPU", op->name);
    rc_cuda_op call = {job, gpu->op_device, stream};
    if (rc_gpu_enter(gpu, error) && rc_gpu_leave(gpu, op->cuda(&call, error)))
        return true;
    rc_error_prefix(error, "%s", op->name);
    return false;
}

enum { TILE = 128, MANY_ROUNDS = 3 };

/* Whether at most a seventh of the GPU's time goes to empty parts of tiles or of the last round. */
static bool tiles_fill_gpu(const rc_op_job *job, int64_t round) {
    int64_t tiles = ((job->rows + TILE - 1) / TILE) * ((job->width + TILE - 1) / TILE);
    int64_t room = (tiles + round - 1) / round * round * TILE * TILE;
    return job->rows * job->width >= room - room / 7;
}

/* Our own kernels win on Hopper once they have tiles for the whole GPU, and sooner where the
 * library needs a second pass to activate, unless it can split a deep product. float32 without that
 * pass is left to the library. */
static bool own_kernel_is_faster(const rc_cuda_op *call) {
    enum { SHALLOW = 1024, DEEP = 2048 };
    const rc_op_job *job = call->job;
    int64_t tiles = (job->rows / TILE) * (job->width / TILE), round = call->device->multiprocessors;
    bool many = tiles >= MANY_ROUNDS * round;
    if (!call->device->encode_tensor_map)
        return false;
    if (job->activation == RC_ACTIVATION_NONE)
        return many && job->dtype != RC_FLOAT32;
    if (job->dtype != RC_FLOAT32)
        return (job->depth <= SHALLOW && job->width >= TILE) || tiles >= round * 3 / 4;
    bool aligned = ((job->depth | job->x.row_stride) & 3) == 0;
    return (many && job->depth < DEEP) || (aligned && tiles_fill_gpu(job, round));
}

static bool linear_by_library(const rc_cuda_op *call, cudaError_t *status) {
    const rc_op_job *job = call->job;
    if (!job->library_scratch || !rc_blas_linear(call))
        return false;
    rc_op_job pass = {.dtype = job->dtype,
                      .rows = job->rows,
                      .width = job->width,
                      .x = job->out,
                      .out = job->out,
                      .number = 1,
                      .activation = job->activation};
    *status = job->activation == RC_ACTIVATION_NONE
                  ? cudaSuccess
                  : rc_cuda_activate(&(rc_cuda_op){&pass, call->device, call->stream});
    return true;
}

rc_cuda_kernel rc_cuda_linear, rc_cuda_attention;

bool rc_cuda_linear(const rc_cuda_op *call, rc_error *error) {
    cudaError_t status;
    bool launched = own_kernel_is_faster(call)
                        ? rc_cuda_linear_hopper(call, &status) ||
                              (call->job->dtype != RC_FLOAT32 && linear_by_library(call, &status))
                        : linear_by_library(call, &status) || rc_cuda_linear_hopper(call, &status);
    if (!launched)
        status = rc_cuda_linear_mma(call);
    return rc_op_launched(status, error);
}

bool rc_cuda_attention(const rc_cuda_op *call, rc_error *error) {
    cudaError_t status;
    if (!rc_cuda_attention_hopper(call, &status))
        status = rc_cuda_attention_mma(call);
    return rc_op_launched(status, error);
}
