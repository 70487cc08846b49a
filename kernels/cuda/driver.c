#include "kernels/cuda/driver.h"

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

/* With the versions that cuda.h gives them. */
static const rc_symbol_place functions[] = {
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

const char *rc_find_symbols(void *library, const rc_symbol_place *places, size_t count,
                            void *pointers) {
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(library, places[i].symbol);
        if (!function)
            return places[i].symbol;
        memcpy((char *)pointers + places[i].offset, &function, sizeof function);
    }
    return NULL;
}

bool rc_driver_load(rc_driver *driver, rc_error *error) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return rc_fail(error, RC_ERROR_DEVICE, "no NVIDIA driver is installed (%s)", dlerror());
    const char *missing =
        rc_find_symbols(library, functions, sizeof functions / sizeof *functions, driver);
    if (missing)
        return rc_fail(error, RC_ERROR_DEVICE, "the NVIDIA driver is too old: it lacks %s",
                       missing);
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
