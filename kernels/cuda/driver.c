#include "kernels/cuda/driver.h"

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

static const struct {
    const char *symbol; /* with the version that cuda.h gives it */
    size_t offset;
} functions[] = {
    {"cuInit", offsetof(rc_driver, init)},
    {"cuGetErrorString", offsetof(rc_driver, error_string)},
    {"cuDeviceGet", offsetof(rc_driver, device_get)},
    {"cuDevicePrimaryCtxRetain", offsetof(rc_driver, context_retain)},
    {"cuDevicePrimaryCtxRelease_v2", offsetof(rc_driver, context_release)},
    {"cuCtxPushCurrent_v2", offsetof(rc_driver, context_push)},
    {"cuCtxPopCurrent_v2", offsetof(rc_driver, context_pop)},
    {"cuMemGetAllocationGranularity", offsetof(rc_driver, granularity)},
    {"cuMemCreate", offsetof(rc_driver, create)},
    {"cuMemRelease", offsetof(rc_driver, release)},
    {"cuMemExportToShareableHandle", offsetof(rc_driver, export_handle)},
    {"cuMemAddressReserve", offsetof(rc_driver, reserve)},
    {"cuMemAddressFree", offsetof(rc_driver, unreserve)},
    {"cuMemMap", offsetof(rc_driver, map)},
    {"cuMemUnmap", offsetof(rc_driver, unmap)},
    {"cuMemSetAccess", offsetof(rc_driver, set_access)},
};

bool rc_driver_load(rc_driver *driver, rc_error *error) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return rc_fail(error, RC_ERROR_DEVICE, "no NVIDIA driver is installed (%s)", dlerror());
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        void *function = dlsym(library, functions[i].symbol);
        if (!function)
            return rc_fail(error, RC_ERROR_DEVICE, "the NVIDIA driver is too old: it lacks %s",
                           functions[i].symbol);
        memcpy((char *)driver + functions[i].offset, &function, sizeof function);
    }
    return rc_driver_ok(driver, driver->init(0), "start the NVIDIA driver", error);
}

bool rc_driver_ok(const rc_driver *driver, CUresult result, const char *doing, rc_error *error) {
    if (result == CUDA_SUCCESS)
        return true;
    const char *reason = NULL;
    driver->error_string(result, &reason);
    return rc_fail(error, result == CUDA_ERROR_OUT_OF_MEMORY ? RC_ERROR_RESOURCE : RC_ERROR_DEVICE,
                   "cannot %s: %s (CUDA error %d)", doing, reason ? reason : "unknown", result);
}

bool rc_cuda_ok(cudaError_t status, const char *doing, rc_error *error) {
    if (status == cudaSuccess)
        return true;
    return rc_fail(error, status == cudaErrorMemoryAllocation ? RC_ERROR_RESOURCE : RC_ERROR_DEVICE,
                   "cannot %s: %s (CUDA error %d)", doing, cudaGetErrorString(status), status);
}
