/* Opens a GPU as a back end. This also runs inside other people's processes, so it changes no
 * setting of the device or of the calling thread. */
#include "kernels/cuda/device.h"
#include "kernels/cuda/image/decoder.h"
#include "kernels/cuda/image/transform.h"
#include "kernels/cuda/launch.h"
#include "kernels/dense.h"

#include <stdio.h>
#include <stdlib.h>

static void gpu_close(rc_backend *backend) {
    rc_gpu *gpu = (rc_gpu *)backend;
    if (gpu && gpu->context) {
        rc_gpu_ops_close(gpu);
        gpu->driver.context_release(gpu->device);
    }
    free(gpu);
}

static bool gpu_check(rc_backend *backend, rc_error *error) {
    const rc_gpu *gpu = (const rc_gpu *)backend;
    return rc_gpu_enter(gpu, error) &&
           rc_gpu_leave(gpu, rc_cuda_ok(cudaDeviceSynchronize(), "use the GPU", error));
}

static bool gpu_resample(rc_backend *backend, void *stream, const rc_resample *job,
                         rc_kernel kernel, rc_error *error) {
    const rc_gpu *gpu = (const rc_gpu *)backend;
    if (!rc_dense_check(job, error))
        return false;
    if (job->dtype == RC_FLOAT64 && kernel == RC_KERNEL_OPTIMIZED)
        return rc_fail(error, RC_ERROR_USAGE,
                       "resample: the optimized kernel takes float32, float16 and bfloat16 data; "
                       "for float64 use the kernel 'auto' or 'baseline'");
    if (rc_dense_is_empty(job))
        return true;
    if (!rc_gpu_enter(gpu, error))
        return false;
    cudaError_t status = kernel == RC_KERNEL_BASELINE || job->dtype == RC_FLOAT64
                             ? rc_cuda_resample_baseline(job, stream)
                             : rc_cuda_resample_optimized(job, gpu->multiprocessors, stream);
    return rc_gpu_leave(gpu, rc_cuda_ok(status, "launch the resample kernel", error));
}

static bool gpu_transform(rc_backend *backend, void *stream, const rc_image_job *job,
                          rc_error *error) {
    const rc_gpu *gpu = (const rc_gpu *)backend;
    return rc_gpu_enter(gpu, error) &&
           rc_gpu_leave(
               gpu, rc_cuda_ok(rc_cuda_transform(job, stream), "launch the image kernel", error));
}

static const rc_backend_ops gpu_ops = {
    .close = gpu_close,
    .check = gpu_check,
    .alloc = rc_gpu_alloc,
    .free = rc_gpu_free,
    .alloc_shared = rc_gpu_alloc_shared,
    .free_shared = rc_gpu_free_shared,
    .pin = rc_gpu_pin,
    .unpin = rc_gpu_unpin,
    .queue_open = rc_gpu_queue_open,
    .queue_close = rc_gpu_queue_close,
    .wait = rc_gpu_wait,
    .time = rc_gpu_time,
    .copy = rc_gpu_copy,
    .copy_list = rc_gpu_copy_list,
    .gatherer_open = rc_gpu_gatherer_open,
    .gatherer_close = rc_gpu_gatherer_close,
    .gatherer_bytes = rc_gpu_gatherer_bytes,
    .gather = rc_gpu_gather,
    .resample = gpu_resample,
    .run_op = rc_gpu_run_op,
    .transform = gpu_transform,
    .queue_stream = rc_gpu_queue_stream,
    .decoder_open = rc_gpu_decoder_open,
    .decoder_close = rc_gpu_decoder_close,
    .decode = rc_gpu_decode,
};

static bool describe(rc_gpu *gpu, int index, rc_error *error) {
    struct cudaDeviceProp properties;
    if (!rc_cuda_ok(cudaGetDeviceProperties(&properties, index), "read its properties", error))
        return false;
    snprintf(gpu->base.name, sizeof gpu->base.name, "%s", properties.name);
    gpu->base.memory = properties.totalGlobalMem;
    gpu->base.granularity = rc_gpu_granularity(gpu);
    gpu->multiprocessors = properties.multiProcessorCount;

    cudaError_t status = rc_cuda_probe();
    if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction)
        return rc_fail(error, RC_ERROR_DEVICE, "this build has no kernels for the %s (sm_%d%d)",
                       properties.name, properties.major, properties.minor);
    return rc_cuda_ok(status, "load the kernels", error) &&
           rc_gpu_ops_open(gpu, &properties, error);
}

static bool attach(rc_gpu *gpu, int index, rc_error *error) {
    const rc_driver *driver = &gpu->driver;
    int count = 0;
    if (!rc_driver_load(&gpu->driver, error) ||
        !rc_driver_ok(driver, driver->device_count(&count), "count the GPUs", error))
        return false;
    if (index < 0 || index >= count)
        return rc_fail(error, RC_ERROR_DEVICE, "this process sees %d GPU%s, numbered from 0", count,
                       count == 1 ? "" : "s");
    CUcontext context;
    if (!rc_driver_open_gpu(driver, index, &gpu->device, gpu->base.uuid, &context, error))
        return false;
    gpu->context = context;
    return rc_gpu_enter(gpu, error) && rc_gpu_leave(gpu, describe(gpu, index, error));
}

bool rc_backend_open_cuda(int gpu, rc_backend **backend, rc_error *error) {
    rc_gpu *opened = calloc(1, sizeof *opened);
    if (!opened)
        return rc_fail_memory(error);
    opened->base = (rc_backend){.ops = &gpu_ops, .is_gpu = true};
    if (!attach(opened, gpu, error)) {
        rc_error_prefix(error, "GPU %d", gpu);
        gpu_close(&opened->base);
        return false;
    }
    *backend = &opened->base;
    return true;
}
