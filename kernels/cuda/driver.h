/* The few driver functions that the runtime does not wrap. They are looked up at run time, so the
 * program starts on a machine without a driver. */
#ifndef RC_KERNELS_CUDA_DRIVER_H
#define RC_KERNELS_CUDA_DRIVER_H

#include "proto/error.h"

#include <cuda.h>
#include <cuda_runtime_api.h>

typedef struct rc_driver {
    __typeof__(cuInit) *init;
    __typeof__(cuGetErrorString) *error_string;
    __typeof__(cuDeviceGet) *device_get;
    __typeof__(cuDevicePrimaryCtxRetain) *context_retain;
    __typeof__(cuDevicePrimaryCtxRelease) *context_release;
    __typeof__(cuCtxPushCurrent) *context_push;
    __typeof__(cuCtxPopCurrent) *context_pop;
    __typeof__(cuMemGetAllocationGranularity) *granularity;
    __typeof__(cuMemCreate) *create;
    __typeof__(cuMemRelease) *release;
    __typeof__(cuMemExportToShareableHandle) *export_handle;
    __typeof__(cuMemAddressReserve) *reserve;
    __typeof__(cuMemAddressFree) *unreserve;
    __typeof__(cuMemMap) *map;
    __typeof__(cuMemUnmap) *unmap;
    __typeof__(cuMemSetAccess) *set_access;
} rc_driver;

/* The library stays loaded: the driver does not survive being unloaded. */
bool rc_driver_load(rc_driver *driver, rc_error *error);

/* These turn a foreign status into ours. `doing` completes "cannot ...". */
bool rc_driver_ok(const rc_driver *driver, CUresult result, const char *doing, rc_error *error);
bool rc_cuda_ok(cudaError_t status, const char *doing, rc_error *error);

#endif
