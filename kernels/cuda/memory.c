/* GPU memory: private, shared through a descriptor, and pinned on the host. */
#include "kernels/cuda/device.h"

#include <fcntl.h>
#include <unistd.h>

static bool check_fits(const rc_backend *backend, size_t bytes, rc_error *error) {
    if (bytes > backend->memory)
        return rc_fail(error, RC_ERROR_RESOURCE, "cannot allocate %zu bytes: the GPU has %zu",
                       bytes, backend->memory);
    return true;
}

bool rc_gpu_alloc(rc_backend *backend, size_t bytes, void **memory, rc_error *error) {
    const rc_gpu *gpu = (const rc_gpu *)backend;
    if (!check_fits(backend, bytes, error) || !rc_gpu_enter(gpu, error))
        return false;
    cudaError_t status = cudaMalloc(memory, bytes ? bytes : 1);
    return rc_gpu_leave(gpu, rc_cuda_ok(status, "allocate GPU memory", error));
}

void rc_gpu_free(rc_backend *backend, void *memory) {
    const rc_gpu *gpu = (const rc_gpu *)backend;
    if (memory && rc_gpu_enter(gpu, NULL))
        rc_gpu_leave(gpu, cudaFree(memory) == cudaSuccess);
}

bool rc_gpu_pin(rc_backend *backend, void *host, size_t bytes, rc_error *error) {
    const rc_gpu *gpu = (const rc_gpu *)backend;
    if (!rc_gpu_enter(gpu, error))
        return false;
    cudaError_t status = cudaHostRegister(host, bytes, cudaHostRegisterDefault);
    return rc_gpu_leave(gpu, rc_cuda_ok(status, "pin host memory", error));
}

void rc_gpu_unpin(rc_backend *backend, void *host) {
    const rc_gpu *gpu = (const rc_gpu *)backend;
    if (host && rc_gpu_enter(gpu, NULL))
        rc_gpu_leave(gpu, cudaHostUnregister(host) == cudaSuccess);
}

static CUmemAllocationProp shareable(const rc_gpu *gpu) {
    return (CUmemAllocationProp){
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gpu->device},
    };
}

size_t rc_gpu_granularity(const rc_gpu *gpu) {
    CUmemAllocationProp properties = shareable(gpu);
    size_t bytes;
    if (gpu->driver.granularity(&bytes, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM) ==
        CUDA_SUCCESS)
        return bytes;
    return (size_t)2
           << 20; /* a GPU that cannot share memory still allocates in pages of this size */
}

/* Sets `memory->base` if the mapping exists, even on failure. */
static bool map_shared(const rc_gpu *gpu, CUmemGenericAllocationHandle handle,
                       rc_shared_memory *memory, rc_error *error) {
    const rc_driver *driver = &gpu->driver;
    CUdeviceptr base;
    CUresult result = driver->reserve(&base, memory->bytes, 0, 0, 0);
    if (!rc_driver_ok(driver, result, "reserve GPU addresses", error))
        return false;
    result = driver->map(base, memory->bytes, 0, handle, 0);
    if (result == CUDA_SUCCESS) {
        memory->base = (void *)base;
        CUmemAccessDesc access = {shareable(gpu).location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
        result = driver->set_access(base, memory->bytes, &access, 1);
    } else {
        driver->unreserve(base, memory->bytes);
    }
    return rc_driver_ok(driver, result, "map GPU memory", error);
}

static bool create_shared(const rc_gpu *gpu, rc_shared_memory *memory, rc_error *error) {
    const rc_driver *driver = &gpu->driver;
    CUmemAllocationProp properties = shareable(gpu);
    CUmemGenericAllocationHandle handle;
    if (!rc_driver_ok(driver, driver->create(&handle, memory->bytes, &properties, 0),
                      "allocate shareable GPU memory", error))
        return false;
    int fd = -1;
    CUresult result = driver->export_handle(&fd, handle, properties.requestedHandleTypes, 0);
    bool ok = rc_driver_ok(driver, result, "export GPU memory", error);
    if (ok) {
        memory->fd = fd;
        fcntl(fd, F_SETFD, FD_CLOEXEC);
        ok = map_shared(gpu, handle, memory, error);
    }
    driver->release(handle); /* the mapping and the descriptor keep the memory */
    return ok;
}

static bool zero_now(rc_backend *backend, const rc_shared_memory *memory, rc_error *error) {
    rc_queue *queue;
    if (!rc_gpu_queue_open(backend, &queue, error))
        return false;
    bool ok =
        rc_gpu_zero(queue, memory->base, memory->bytes, error) && rc_gpu_wait(queue, NULL, error);
    rc_gpu_queue_close(queue);
    return ok;
}

bool rc_gpu_alloc_shared(rc_backend *backend, size_t bytes, rc_shared_memory *memory,
                         rc_error *error) {
    const rc_gpu *gpu = (const rc_gpu *)backend;
    if (!check_fits(backend, bytes, error) || !rc_gpu_enter(gpu, error))
        return false;
    size_t page = backend->granularity;
    rc_shared_memory made = {.bytes = bytes ? (bytes + page - 1) / page * page : page, .fd = -1};
    bool ok = create_shared(gpu, &made, error) && zero_now(backend, &made, error);
    if (ok)
        *memory = made;
    else if (made.base)
        rc_gpu_free_shared(backend, &made);
    else if (made.fd >= 0)
        close(made.fd);
    return rc_gpu_leave(gpu, ok);
}

void rc_gpu_free_shared(rc_backend *backend, rc_shared_memory *memory) {
    const rc_gpu *gpu = (const rc_gpu *)backend;
    if (!memory->base)
        return;
    if (rc_gpu_enter(gpu, NULL)) {
        gpu->driver.unmap((CUdeviceptr)memory->base, memory->bytes);
        gpu->driver.unreserve((CUdeviceptr)memory->base, memory->bytes);
        rc_gpu_leave(gpu, true);
    }
    close(memory->fd);
    *memory = (rc_shared_memory){.fd = -1};
}
