/* A libcuda.so.1 with one MIG instance, on which no context can be made. MOCK_CUDA_VERSION and
 * MOCK_COMPUTE_MODE give its answers. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum { UNAVAILABLE = 46, NOT_SUPPORTED = 801, COMPUTE_MODE = 20 };

static int give(int *answer, const char *variable) {
    const char *text = getenv(variable);
    *answer = text ? (int)strtol(text, NULL, 10) : 0;
    return 0;
}

int cuInit(void) {
    return 0;
}

int cuGetErrorString(int result, const char **text) {
    *text = result == UNAVAILABLE ? "CUDA-capable device(s) is/are busy or unavailable" : NULL;
    return 0;
}

int cuDriverGetVersion(int *version) {
    return give(version, "MOCK_CUDA_VERSION");
}

int cuDeviceGetCount(int *count) {
    *count = 1;
    return 0;
}

int cuDeviceGet(int *device, int ordinal) {
    *device = ordinal;
    return 0;
}

int cuDeviceGetUuid(char *uuid) {
    fputs("gave the parent's UUID\n", stderr);
    memset(uuid, 0x11, 16);
    return 0;
}

int cuDeviceGetUuid_v2(char *uuid) {
    fputs("gave the instance's UUID\n", stderr);
    memset(uuid, 0x22, 16);
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute) {
    return attribute == COMPUTE_MODE ? give(value, "MOCK_COMPUTE_MODE") : NOT_SUPPORTED;
}

int cuDevicePrimaryCtxRetain(void) {
    return UNAVAILABLE;
}

/* The rest only have to exist. */
#define ABSENT(name)                                                                               \
    int name(void) {                                                                               \
        return NOT_SUPPORTED;                                                                      \
    }

ABSENT(cuCtxPopCurrent_v2)
ABSENT(cuCtxPushCurrent_v2)
ABSENT(cuCtxSynchronize)
ABSENT(cuDevicePrimaryCtxRelease_v2)
ABSENT(cuEventCreate)
ABSENT(cuEventDestroy_v2)
ABSENT(cuEventQuery)
ABSENT(cuEventRecord)
ABSENT(cuEventSynchronize)
ABSENT(cuLaunchKernel)
ABSENT(cuMemAddressFree)
ABSENT(cuMemAddressReserve)
ABSENT(cuMemAlloc_v2)
ABSENT(cuMemCreate)
ABSENT(cuMemExportToShareableHandle)
ABSENT(cuMemFree_v2)
ABSENT(cuMemGetAllocationGranularity)
ABSENT(cuMemImportFromShareableHandle)
ABSENT(cuMemMap)
ABSENT(cuMemRelease)
ABSENT(cuMemSetAccess)
ABSENT(cuMemUnmap)
ABSENT(cuMemcpyDtoDAsync_v2)
ABSENT(cuMemcpyHtoDAsync_v2)
ABSENT(cuModuleGetFunction)
ABSENT(cuModuleLoadData)
ABSENT(cuModuleUnload)
ABSENT(cuStreamCreate)
ABSENT(cuStreamDestroy_v2)
ABSENT(cuStreamSynchronize)
