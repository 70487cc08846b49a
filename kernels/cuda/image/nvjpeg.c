#include "kernels/cuda/image/nvjpeg.h"

#include "kernels/cuda/driver.h"

#include <dlfcn.h>
#include <library_types.h>
#include <stdlib.h>

static const rc_symbol_place functions[] = {
    {"nvjpegGetProperty", offsetof(rc_nvjpeg, property)},
    {"nvjpegCreateEx", offsetof(rc_nvjpeg, create)},
    {"nvjpegDestroy", offsetof(rc_nvjpeg, destroy)},
    {"nvjpegJpegStateCreate", offsetof(rc_nvjpeg, state_create)},
    {"nvjpegJpegStateDestroy", offsetof(rc_nvjpeg, state_destroy)},
    {"nvjpegDecodeBatchedInitialize", offsetof(rc_nvjpeg, batch_begin)},
    {"nvjpegDecodeBatched", offsetof(rc_nvjpeg, batch_decode)},
};

static void *open_library(rc_error *error) {
    static const char *const usual[] = {"libnvjpeg.so.13", "libnvjpeg.so.12",
                                        "/usr/local/cuda/lib64/libnvjpeg.so"};
    const char *named = getenv("RC_NVJPEG");
    void *opened = NULL;
    if (named && *named) {
        if (!(opened = dlopen(named, RTLD_NOW | RTLD_LOCAL)))
            rc_error_set(error, RC_ERROR_DEVICE, "RC_NVJPEG cannot be loaded (%s)", dlerror());
        return opened;
    }
    for (size_t i = 0; !opened && i < sizeof usual / sizeof *usual; i++)
        opened = dlopen(usual[i], RTLD_NOW | RTLD_LOCAL);
    if (!opened)
        rc_error_set(error, RC_ERROR_DEVICE,
                     "nvJPEG was not found; install it, or name its file in RC_NVJPEG");
    return opened;
}

bool rc_nvjpeg_load(rc_nvjpeg *library, rc_error *error) {
    void *opened = open_library(error);
    if (!opened)
        return false;
    const char *missing =
        rc_find_symbols(opened, functions, sizeof functions / sizeof *functions, library);
    if (missing)
        return rc_fail(error, RC_ERROR_DEVICE, "nvJPEG lacks %s", missing);
    int major = 0, minor = 0;
    library->property(MAJOR_VERSION, &major);
    library->property(MINOR_VERSION, &minor);
    /* Without that, coloured edges are off by up to half the range. */
    return major > 12 || (major == 12 && minor >= 1) ||
           rc_fail(error, RC_ERROR_DEVICE, "nvJPEG %d.%d cannot interpolate chroma, as 12.1 can",
                   major, minor);
}

bool rc_nvjpeg_ok(int status, const char *doing, rc_error *error) {
    if (status == RC_NVJPEG_ALLOCATOR_FAILURE)
        return rc_fail(error, RC_ERROR_RESOURCE, "nvJPEG cannot %s: out of memory", doing);
    return status == RC_NVJPEG_SUCCESS ||
           rc_fail(error, RC_ERROR_DEVICE, "nvJPEG cannot %s (its status %d)", doing, status);
}
