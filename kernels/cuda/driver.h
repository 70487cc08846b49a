/* The few driver functions that the runtime does not wrap. They are looked up at run time, so the
 * program starts on a machine without a driver. */
#pragma once

#include "proto/error.h"

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <stdint.h>

typedef struct rc_driver {
    __typeof__(cuInit) *init;
    __typeof__(cuGetErrorString) *error_string;
    __typeof__(cuDriverGetVersion) *version;
    __typeof__(cuDeviceGetCount) *device_count;
    __typeof__(cuDeviceGet) *device_get;
    __typeof__(cuDeviceGetUuid) *device_uuid;
    __typeof__(cuDeviceGetAttribute) *device_attribute;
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

/* A function of a library that is loaded at run time, and its place in a struct of pointers. */
typedef struct rc_symbol_place {
    const char *symbol;
    size_t offset;
} rc_symbol_place;

/* Fills `pointers` from a handle of dlopen(). Returns the first symbol that is missing, or NULL. */
const char *rc_find_symbols(void *library, const rc_symbol_place *places, size_t count,
                            void *pointers);

/* The library stays loaded: the driver does not survive being unloaded. */
bool rc_driver_load(rc_driver *driver, rc_error *error);

/* Retains the primary context of the GPU with this ordinal. */
bool rc_driver_open_gpu(const rc_driver *driver, int ordinal, CUdevice *device, uint8_t uuid[16],
                        CUcontext *context, rc_error *error);

/* These turn a foreign status into ours. `doing` completes "cannot ...". */
bool rc_driver_ok(const rc_driver *driver, CUresult result, const char *doing, rc_error *error);
bool rc_cuda_ok(cudaError_t status, const char *doing, rc_error *error);
