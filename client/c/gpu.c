#include "client/c/gpu.h"

#include "proto/compute_mode.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* The driver's stable ABI, so that the client builds without the CUDA toolkit. */
enum {
    CU_OUT_OF_MEMORY = 2,
    CU_NOT_READY = 600,
    CU_HANDLE_POSIX_FD = 1,
    CU_LOCATION_DEVICE = 1,
    CU_ACCESS_READ_WRITE = 3,
    CU_EVENT_WITHOUT_TIMING = 2,
    CU_STREAM_NON_BLOCKING = 1
};

typedef struct cu_access {
    int location_type, device, flags;
} cu_access;

typedef struct driver {
    int (*init)(unsigned flags);
    int (*error_text)(int result, const char **text);
    int (*device_get)(int *device, int ordinal);
    int (*device_uuid)(uint8_t *uuid, int device);
    int (*device_attribute)(int *value, int attribute, int device);
    int (*context_retain)(void **context, int device);
    int (*context_release)(int device);
    int (*context_push)(void *context);
    int (*context_pop)(void **context);
    int (*context_synchronize)(void);
    int (*import)(uint64_t *handle, void *fd, int type);
    int (*release)(uint64_t handle);
    int (*reserve)(char **address, size_t size, size_t alignment, char *hint, uint64_t flags);
    int (*unreserve)(char *address, size_t size);
    int (*map)(char *address, size_t size, size_t offset, uint64_t handle, uint64_t flags);
    int (*unmap)(char *address, size_t size);
    int (*set_access)(char *address, size_t size, const cu_access *access, size_t count);
    int (*alloc)(char **address, size_t size);
    int (*free)(char *address);
    int (*upload)(void *to, const void *from, size_t size, void *stream);
    int (*copy)(void *to, const void *from, size_t size, void *stream);
    int (*module_load)(void **module, const void *text);
    int (*module_function)(void **function, void *module, const char *name);
    int (*module_unload)(void *module);
    int (*launch)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                  unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                  void *stream, void **arguments, void **extra);
    int (*stream_create)(void **stream, unsigned flags);
    int (*stream_synchronize)(void *stream);
    int (*stream_destroy)(void *stream);
    int (*event_create)(void **event, unsigned flags);
    int (*event_record)(void *event, void *stream);
    int (*event_query)(void *event);
    int (*event_synchronize)(void *event);
    int (*event_destroy)(void *event);
} driver;

static const struct {
    const char *name;
    size_t offset;
} entry_points[] = {
    {"cuInit", offsetof(driver, init)},
    {"cuGetErrorString", offsetof(driver, error_text)},
    {"cuDeviceGet", offsetof(driver, device_get)},
    {"cuDeviceGetUuid_v2", offsetof(driver, device_uuid)},
    {"cuDeviceGetAttribute", offsetof(driver, device_attribute)},
    {"cuDevicePrimaryCtxRetain", offsetof(driver, context_retain)},
    {"cuDevicePrimaryCtxRelease_v2", offsetof(driver, context_release)},
    {"cuCtxPushCurrent_v2", offsetof(driver, context_push)},
    {"cuCtxPopCurrent_v2", offsetof(driver, context_pop)},
    {"cuCtxSynchronize", offsetof(driver, context_synchronize)},
    {"cuMemImportFromShareableHandle", offsetof(driver, import)},
    {"cuMemRelease", offsetof(driver, release)},
    {"cuMemAddressReserve", offsetof(driver, reserve)},
    {"cuMemAddressFree", offsetof(driver, unreserve)},
    {"cuMemMap", offsetof(driver, map)},
    {"cuMemUnmap", offsetof(driver, unmap)},
    {"cuMemSetAccess", offsetof(driver, set_access)},
    {"cuMemAlloc_v2", offsetof(driver, alloc)},
    {"cuMemFree_v2", offsetof(driver, free)},
    {"cuMemcpyHtoDAsync_v2", offsetof(driver, upload)},
    {"cuMemcpyDtoDAsync_v2", offsetof(driver, copy)},
    {"cuModuleLoadData", offsetof(driver, module_load)},
    {"cuModuleGetFunction", offsetof(driver, module_function)},
    {"cuModuleUnload", offsetof(driver, module_unload)},
    {"cuLaunchKernel", offsetof(driver, launch)},
    {"cuStreamCreate", offsetof(driver, stream_create)},
    {"cuStreamSynchronize", offsetof(driver, stream_synchronize)},
    {"cuStreamDestroy_v2", offsetof(driver, stream_destroy)},
    {"cuEventCreate", offsetof(driver, event_create)},
    {"cuEventRecord", offsetof(driver, event_record)},
    {"cuEventQuery", offsetof(driver, event_query)},
    {"cuEventSynchronize", offsetof(driver, event_synchronize)},
    {"cuEventDestroy_v2", offsetof(driver, event_destroy)},
};

struct rc_cuda {
    driver cu;
    int device;
    uint8_t uuid[16];
    void *context;
    bool tried_module;
    void *module, *copy_kernel; /* NULL where the driver cannot compile it */
};

struct rc_cuda_ring {
    const rc_cuda *gpu;
    char *memory;
    size_t bytes;
    bool mapped;
    void *upload_stream; /* set where the ring is the client's own */
    uint32_t fence_count;
    void *fences[];
};

static bool check(const rc_cuda *gpu, int result, const char *action, rc_error *error) {
    if (result == 0)
        return true;
    const char *text = NULL;
    gpu->cu.error_text(result, &text);
    return rc_fail(error, result == CU_OUT_OF_MEMORY ? RC_ERROR_RESOURCE : RC_ERROR_DEVICE,
                   "cannot %s: %s (CUDA error %d)", action, text ? text : "unknown error", result);
}

static bool enter(const rc_cuda *gpu, rc_error *error) {
    return check(gpu, gpu->cu.context_push(gpu->context), "use the GPU", error);
}

/* Returns `ok`, so that it can end an expression. */
static bool leave(const rc_cuda *gpu, bool ok) {
    void *context;
    gpu->cu.context_pop(&context);
    return ok;
}

/* The driver is never unloaded: it does not survive that. */
static bool load_driver(driver *cu, rc_error *error) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NODELETE);
    if (!library)
        return rc_fail(error, RC_ERROR_DEVICE, "GPU batches need NVIDIA's driver: %s", dlerror());
    bool ok = true;
    for (size_t i = 0; ok && i < sizeof entry_points / sizeof *entry_points; i++) {
        void *function = dlsym(library, entry_points[i].name);
        memcpy((char *)cu + entry_points[i].offset, &function, sizeof function);
        ok = function || rc_fail(error, RC_ERROR_DEVICE, "NVIDIA's driver is too old: it lacks %s",
                                 entry_points[i].name);
    }
    dlclose(library);
    return ok;
}

bool rc_cuda_open(int ordinal, rc_cuda **opened, rc_error *error) {
    rc_cuda *gpu = calloc(1, sizeof *gpu);
    if (!gpu)
        return rc_fail_memory(error);
    if (load_driver(&gpu->cu, error) && check(gpu, gpu->cu.init(0), "start CUDA", error) &&
        check(gpu, gpu->cu.device_get(&gpu->device, ordinal), "find it", error) &&
        check(gpu, gpu->cu.device_uuid(gpu->uuid, gpu->device), "identify it", error)) {
        *opened = gpu;
        return true;
    }
    rc_error_prefix(error, "GPU %d", ordinal);
    free(gpu);
    return false;
}

const uint8_t *rc_cuda_uuid(const rc_cuda *gpu) {
    return gpu->uuid;
}

void rc_cuda_close(rc_cuda *gpu, bool inherited) {
    if (gpu && gpu->module && !inherited && enter(gpu, NULL)) {
        gpu->cu.module_unload(gpu->module);
        leave(gpu, true);
    }
    if (gpu && gpu->context && !inherited)
        gpu->cu.context_release(gpu->device);
    free(gpu);
}

static void load_copy_kernel(rc_cuda *gpu) {
    void *module, *kernel;
    gpu->tried_module = true;
    if (gpu->cu.module_load(&module, rc_copy_kernel_text) != 0)
        return;
    gpu->module = module;
    if (gpu->cu.module_function(&kernel, module, rc_copy_kernel_name) == 0)
        gpu->copy_kernel = kernel;
}

static int queue_copies(const rc_cuda *gpu, const rc_tensor_copy *copies, uint32_t count,
                        void *stream) {
    rc_tensor_copy small[RC_COPIES_A_LAUNCH] = {0};
    unsigned small_count = 0;
    uint64_t largest = 0;
    int result = 0;
    for (const rc_tensor_copy *copy = copies; result == 0 && copy < copies + count; copy++) {
        if (gpu->copy_kernel && rc_copy_suits_kernel(copy)) {
            small[small_count++] = *copy;
            largest = copy->bytes > largest ? copy->bytes : largest;
        } else {
            result = gpu->cu.copy(copy->to, copy->from, copy->bytes, stream);
        }
    }
    if (result != 0 || small_count == 0)
        return result;
    unsigned blocks = (unsigned)((largest - 1) / RC_COPY_VECTOR / RC_COPY_THREADS + 1);
    return gpu->cu.launch(gpu->copy_kernel, blocks, small_count, 1, RC_COPY_THREADS, 1, 1, 0,
                          stream, (void *[]){small}, NULL);
}

bool rc_cuda_copy(rc_cuda *gpu, const rc_tensor_copy *copies, uint32_t count, void *stream,
                  rc_error *error) {
    if (!enter(gpu, error))
        return false;
    if (!gpu->tried_module)
        load_copy_kernel(gpu);
    return leave(gpu, check(gpu, queue_copies(gpu, copies, count, stream), "copy a batch", error));
}

static bool map_ring(rc_cuda_ring *ring, int fd, rc_error *error) {
    static const char action[] = "map the daemon's GPU memory";
    const rc_cuda *gpu = ring->gpu;
    const driver *cu = &gpu->cu;
    cu_access access = {CU_LOCATION_DEVICE, gpu->device, CU_ACCESS_READ_WRITE};
    uint64_t handle;
    if (!check(gpu, cu->import(&handle, (void *)(intptr_t)fd, CU_HANDLE_POSIX_FD), action, error))
        return false;
    ring->mapped = check(gpu, cu->reserve(&ring->memory, ring->bytes, 0, NULL, 0), action, error) &&
                   check(gpu, cu->map(ring->memory, ring->bytes, 0, handle, 0), action, error);
    cu->release(handle); /* the mapping keeps the memory */
    return ring->mapped &&
           check(gpu, cu->set_access(ring->memory, ring->bytes, &access, 1), action, error);
}

static bool allocate_ring(rc_cuda_ring *ring, rc_error *error) {
    const rc_cuda *gpu = ring->gpu;
    return check(gpu, gpu->cu.stream_create(&ring->upload_stream, CU_STREAM_NON_BLOCKING),
                 "create a stream", error) &&
           check(gpu, gpu->cu.alloc(&ring->memory, ring->bytes), "allocate GPU memory", error);
}

static bool retain_context(rc_cuda *gpu, rc_error *error) {
    if (check(gpu, gpu->cu.context_retain(&gpu->context, gpu->device), "use the GPU", error))
        return true;
    int mode = 0;
    gpu->cu.device_attribute(&mode, RC_COMPUTE_MODE_ATTRIBUTE, gpu->device);
    rc_explain_compute_mode(mode, error);
    return false;
}

bool rc_cuda_ring_open(rc_cuda *gpu, int fd, size_t bytes, uint32_t slots, rc_cuda_ring **opened,
                       char **memory, rc_error *error) {
    if (!gpu->context && !retain_context(gpu, error))
        return false;
    rc_cuda_ring *ring = *opened = calloc(1, sizeof *ring + slots * sizeof *ring->fences);
    if (!ring)
        return rc_fail_memory(error);
    ring->gpu = gpu;
    ring->bytes = bytes;
    if (!enter(gpu, error))
        return false;
    bool ok = fd < 0 ? allocate_ring(ring, error) : map_ring(ring, fd, error);
    while (ok && ring->fence_count < slots) {
        ok = check(gpu,
                   gpu->cu.event_create(&ring->fences[ring->fence_count], CU_EVENT_WITHOUT_TIMING),
                   "create an event", error);
        ring->fence_count += ok;
    }
    *memory = ring->memory;
    return leave(gpu, ok);
}

static void detach(rc_cuda_ring *ring, bool drain) {
    const driver *cu = &ring->gpu->cu;
    if (drain)
        cu->context_synchronize();
    for (uint32_t i = 0; i < ring->fence_count; i++) {
        cu->event_synchronize(ring->fences[i]);
        cu->event_destroy(ring->fences[i]);
    }
    if (ring->mapped)
        cu->unmap(ring->memory, ring->bytes);
    if (ring->upload_stream) {
        cu->stream_destroy(ring->upload_stream);
        cu->free(ring->memory);
    } else if (ring->memory) {
        cu->unreserve(ring->memory, ring->bytes);
    }
}

void rc_cuda_ring_close(rc_cuda_ring *ring, bool drain, bool inherited) {
    if (ring && !inherited && enter(ring->gpu, NULL)) {
        detach(ring, drain);
        leave(ring->gpu, true);
    }
    free(ring);
}

bool rc_cuda_upload(rc_cuda_ring *ring, void *to, const void *from, size_t bytes, rc_error *error) {
    static const char action[] = "copy a batch to the GPU";
    const rc_cuda *gpu = ring->gpu;
    return enter(gpu, error) &&
           leave(gpu,
                 check(gpu, gpu->cu.upload(to, from, bytes, ring->upload_stream), action, error) &&
                     check(gpu, gpu->cu.stream_synchronize(ring->upload_stream), action, error));
}

bool rc_cuda_set_fence(rc_cuda_ring *ring, uint32_t slot, void *stream, rc_error *error) {
    const rc_cuda *gpu = ring->gpu;
    return enter(gpu, error) &&
           leave(gpu, check(gpu, gpu->cu.event_record(ring->fences[slot], stream),
                            "follow the batch's stream", error));
}

bool rc_cuda_check_fence(rc_cuda_ring *ring, uint32_t slot, bool *passed, rc_error *error) {
    const rc_cuda *gpu = ring->gpu;
    if (!enter(gpu, error))
        return false;
    int result = gpu->cu.event_query(ring->fences[slot]);
    *passed = result == 0;
    return leave(gpu,
                 result == CU_NOT_READY || check(gpu, result, "follow the batch's stream", error));
}
