#include "kernels/cuda/driver.h"

#include "proto/compute_mode.h"

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

/* With the versions that cuda.h gives them. */
static const rc_symbol_place functions[] = {
    {"cuInit", offsetof(rc_driver, init)},
    {"cuGetErrorString", offsetof(rc_driver, error_string)},
    {"cuDriverGetVersion", offsetof(rc_driver, version)},
    {"cuDeviceGetCount", offsetof(rc_driver, device_count)},
    {"cuDeviceGet", offsetof(rc_driver, device_get)},
    /* Under MIG the first version, and the runtime, give the parent GPU's. */
    {"cuDeviceGetUuid_v2", offsetof(rc_driver, device_uuid)},
    {"cuDeviceGetAttribute", offsetof(rc_driver, device_attribute)},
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

/* A driver runs the programs of every CUDA with its own major version, or an earlier one. */
static bool check_version(const rc_driver *driver, rc_error *error) {
    int version = 0, built = CUDART_VERSION / 1000;
    if (!driver->version || driver->version(&version) != CUDA_SUCCESS || version / 1000 >= built)
        return true;
    return rc_fail(error, RC_ERROR_DEVICE,
                   "the NVIDIA driver supports CUDA up to %d.%d, but this robocached was built "
                   "with CUDA %d. Update the driver, or use a build for an older CUDA, or take the "
                   "batches in host memory (device=None, or --cpu)",
                   version / 1000, version % 1000 / 10, built);
}

bool rc_driver_load(rc_driver *driver, rc_error *error) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return rc_fail(error, RC_ERROR_DEVICE, "no NVIDIA driver is installed (%s)", dlerror());
    *driver = (rc_driver){0};
    const char *missing =
        rc_find_symbols(library, functions, sizeof functions / sizeof *functions, driver);
    if (!check_version(driver, error))
        return false;
    if (missing)
        return rc_fail(error, RC_ERROR_DEVICE, "the NVIDIA driver is too old: it lacks %s",
                       missing);
    return rc_driver_ok(driver, driver->init(0), "start the NVIDIA driver", error);
}

bool rc_driver_open_gpu(const rc_driver *driver, int ordinal, CUdevice *device, uint8_t uuid[16],
                        CUcontext *context, rc_error *error) {
    CUuuid own;
    if (!rc_driver_ok(driver, driver->device_get(device, ordinal), "find it", error) ||
        !rc_driver_ok(driver, driver->device_uuid(&own, *device), "identify it", error))
        return false;
    memcpy(uuid, own.bytes, sizeof own.bytes);
    if (rc_driver_ok(driver, driver->context_retain(context, *device), "open it", error))
        return true;
    int mode = 0;
    driver->device_attribute(&mode, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, *device);
    rc_explain_compute_mode(mode, error);
    return false;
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
