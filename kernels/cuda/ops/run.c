/* The CUDA back end's entry for the fused ops. */
#include "kernels/cuda/device.h"
#include "kernels/ops/table.h"

#include <stdlib.h>

struct rc_op_device {
    int major; /* of its compute capability */
};

bool rc_gpu_ops_open(rc_gpu *gpu, const struct cudaDeviceProp *properties, rc_error *error) {
    gpu->op_device = calloc(1, sizeof *gpu->op_device);
    if (!gpu->op_device)
        return rc_fail_memory(error);
    gpu->op_device->major = properties->major;
    return true;
}

void rc_gpu_ops_close(rc_gpu *gpu) {
    free(gpu->op_device);
}

bool rc_gpu_run_op(rc_backend *backend, void *stream, const rc_op_job *job, rc_error *error) {
    (void)stream;
    return rc_op_check(job, error) && rc_fail(error, RC_ERROR_DEVICE, "%s has no kernel for the %s",
                                              rc_op_name(job->op), backend->name);
}
