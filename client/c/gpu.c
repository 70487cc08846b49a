#include "client/c/gpu.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* The driver's stable ABI, so that the client builds without the CUDA toolkit. */
enum {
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
    char *ring;
    size_t ring_bytes;
    bool mapped;
    void *upload_stream; /* set where the ring is the client's own */
    void **fences;
    uint32_t fence_count;
    bool tried_module;
    void *module, *copy_kernel; /* NULL where the driver cannot compile it */
};

static bool check(const rc_cuda *gpu, int result, const char *action, rc_error *error) {
    if (result == 0)
        return true;
    const char *text = NULL;
    gpu->cu.error_text(result, &text);
    return rc_fail(error, RC_ERROR_DEVICE, "cannot %s: %s (CUDA error %d)", action,
                   text ? text : "unknown error", result);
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

static bool map_ring(rc_cuda *gpu, int fd, rc_error *error) {
    static const char action[] = "map the daemon's GPU memory";
    const driver *cu = &gpu->cu;
    cu_access access = {CU_LOCATION_DEVICE, gpu->device, CU_ACCESS_READ_WRITE};
    uint64_t handle;
    if (!check(gpu, cu->import(&handle, (void *)(intptr_t)fd, CU_HANDLE_POSIX_FD), action, error))
        return false;
    gpu->mapped = check(gpu, cu->reserve(&gpu->ring, gpu->ring_bytes, 0, NULL, 0), action, error) &&
                  check(gpu, cu->map(gpu->ring, gpu->ring_bytes, 0, handle, 0), action, error);
    cu->release(handle); /* the mapping keeps the memory */
    return gpu->mapped &&
           check(gpu, cu->set_access(gpu->ring, gpu->ring_bytes, &access, 1), action, error);
}

static bool allocate_ring(rc_cuda *gpu, rc_error *error) {
    return check(gpu, gpu->cu.stream_create(&gpu->upload_stream, CU_STREAM_NON_BLOCKING),
                 "create a stream", error) &&
           check(gpu, gpu->cu.alloc(&gpu->ring, gpu->ring_bytes), "allocate GPU memory", error);
}

bool rc_cuda_attach(rc_cuda *gpu, int fd, size_t bytes, uint32_t slots, char **ring,
                    rc_error *error) {
    gpu->ring_bytes = bytes;
    if (!(gpu->fences = calloc(slots, sizeof *gpu->fences)))
        return rc_fail_memory(error);
    if (!check(gpu, gpu->cu.context_retain(&gpu->context, gpu->device), "use the GPU", error) ||
        !enter(gpu, error))
        return false;
    bool ok = fd < 0 ? allocate_ring(gpu, error) : map_ring(gpu, fd, error);
    while (ok && gpu->fence_count < slots) {
        ok = check(gpu,
                   gpu->cu.event_create(&gpu->fences[gpu->fence_count], CU_EVENT_WITHOUT_TIMING),
                   "create an event", error);
        gpu->fence_count += ok;
    }
    *ring = gpu->ring;
    return leave(gpu, ok);
}

static void detach(rc_cuda *gpu, bool drain) {
    const driver *cu = &gpu->cu;
    if (drain)
        cu->context_synchronize();
    for (uint32_t i = 0; i < gpu->fence_count; i++) {
        cu->event_synchronize(gpu->fences[i]);
        cu->event_destroy(gpu->fences[i]);
    }
    if (gpu->module)
        cu->module_unload(gpu->module);
    if (gpu->mapped)
        cu->unmap(gpu->ring, gpu->ring_bytes);
    if (gpu->upload_stream) {
        cu->stream_destroy(gpu->upload_stream);
        cu->free(gpu->ring);
    } else if (gpu->ring) {
        cu->unreserve(gpu->ring, gpu->ring_bytes);
    }
}

void rc_cuda_close(rc_cuda *gpu, bool drain, bool inherited) {
    if (!gpu)
        return;
    if (gpu->context && !inherited) {
        if (enter(gpu, NULL)) {
            detach(gpu, drain);
            leave(gpu, true);
        }
        gpu->cu.context_release(gpu->device);
    }
    free(gpu->fences);
    free(gpu);
}

bool rc_cuda_upload(rc_cuda *gpu, void *to, const void *from, size_t bytes, rc_error *error) {
    static const char action[] = "copy a batch to the GPU";
    return enter(gpu, error) &&
           leave(gpu,
                 check(gpu, gpu->cu.upload(to, from, bytes, gpu->upload_stream), action, error) &&
                     check(gpu, gpu->cu.stream_synchronize(gpu->upload_stream), action, error));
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

static int queue_copies(const rc_cuda *gpu, const rc_copy *copies, uint32_t count, void *stream) {
    rc_copy small[RC_COPIES_A_LAUNCH] = {0};
    unsigned small_count = 0;
    uint64_t largest = 0;
    int result = 0;
    for (const rc_copy *copy = copies; result == 0 && copy < copies + count; copy++) {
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

bool rc_cuda_copy(rc_cuda *gpu, const rc_copy *copies, uint32_t count, void *stream,
                  rc_error *error) {
    if (!enter(gpu, error))
        return false;
    if (!gpu->tried_module)
        load_copy_kernel(gpu);
    return leave(gpu, check(gpu, queue_copies(gpu, copies, count, stream), "copy a batch", error));
}

bool rc_cuda_set_fence(rc_cuda *gpu, uint32_t slot, void *stream, rc_error *error) {
    return enter(gpu, error) &&
           leave(gpu, check(gpu, gpu->cu.event_record(gpu->fences[slot], stream),
                            "follow the batch's stream", error));
}

bool rc_cuda_check_fence(rc_cuda *gpu, uint32_t slot, bool *passed, rc_error *error) {
    if (!enter(gpu, error))
        return false;
    int result = gpu->cu.event_query(gpu->fences[slot]);
    *passed = result == 0;
    return leave(gpu,
                 result == CU_NOT_READY || check(gpu, result, "follow the batch's stream", error));
}
