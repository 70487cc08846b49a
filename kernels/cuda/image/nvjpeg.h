/* The few functions of nvJPEG that are used, looked up at run time. They are declared here as its
 * ABI has them, so that neither building nor starting needs the library. */
#pragma once

#include "proto/error.h"

#include <cuda_runtime_api.h>
#include <stdint.h>

enum {
    RC_NVJPEG_SUCCESS = 0,
    RC_NVJPEG_BAD_JPEG = 3,
    RC_NVJPEG_NOT_SUPPORTED = 4,
    RC_NVJPEG_ALLOCATOR_FAILURE = 5,
    RC_NVJPEG_ARCH_MISMATCH = 7,
    RC_NVJPEG_NOT_IMPLEMENTED = 9,
    RC_NVJPEG_INCOMPLETE = 10
};
enum { RC_NVJPEG_BACKEND_HYBRID = 1, RC_NVJPEG_BACKEND_HARDWARE = 3 };
enum { RC_NVJPEG_OUTPUT_GREY = 2, RC_NVJPEG_OUTPUT_RGB_INTERLEAVED = 5 };
enum { RC_NVJPEG_INTERPOLATE_CHROMA = 1 << 5 };

typedef struct rc_nvjpeg_handle rc_nvjpeg_handle; /* for any thread */
typedef struct rc_nvjpeg_state rc_nvjpeg_state;   /* for one at a time */

typedef struct rc_nvjpeg_image {
    uint8_t *planes[4];
    size_t pitches[4];
} rc_nvjpeg_image;

typedef struct rc_nvjpeg {
    int (*property)(int which, int *value);
    int (*create)(int backend, void *device_allocator, void *pinned_allocator, unsigned flags,
                  rc_nvjpeg_handle **handle);
    int (*destroy)(rc_nvjpeg_handle *handle);
    int (*state_create)(rc_nvjpeg_handle *handle, rc_nvjpeg_state **state);
    int (*state_destroy)(rc_nvjpeg_state *state);
    int (*batch_begin)(rc_nvjpeg_handle *handle, rc_nvjpeg_state *state, int count, int threads,
                       int output);
    int (*batch_decode)(rc_nvjpeg_handle *handle, rc_nvjpeg_state *state,
                        const uint8_t *const *bytes, const size_t *sizes, rc_nvjpeg_image *images,
                        cudaStream_t stream);
} rc_nvjpeg;

/* The library stays loaded. RC_NVJPEG may name its file. */
bool rc_nvjpeg_load(rc_nvjpeg *library, rc_error *error);

/* `doing` completes "nvJPEG cannot ...". */
bool rc_nvjpeg_ok(int status, const char *doing, rc_error *error);
