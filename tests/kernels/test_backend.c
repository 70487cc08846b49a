/* What the table of operations promises apart from its kernels. */
#include "tests/kernels/harness.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void check_memory(device *on) {
    rc_backend *backend = on->backend;
    void *memory;
    rc_shared_memory shared;
    cr_assert_not(backend->ops->alloc(backend, SIZE_MAX, &memory, &on->error));
    cr_assert_eq(on->error.status, RC_ERROR_RESOURCE);
    cr_assert_not(backend->ops->alloc_shared(backend, SIZE_MAX, &shared, &on->error));
    cr_assert_eq(on->error.status, RC_ERROR_RESOURCE);
    cr_assert_eq((uintptr_t)device_alloc(on, 1) % 256, 0);

    size_t bytes = 2 * backend->granularity;
    char *host = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *zeros = host_alloc(bytes);
    cr_assert(backend->ops->pin(backend, host, bytes, &on->error), "%s", on->error.message);
    /* The second round is likely to get the pages that the first one dirtied. */
    for (int round = 0; round < 2; round++) {
        require(backend->ops->alloc_shared(backend, bytes / 2 + 1, &shared, &on->error), "%s",
                on->error.message);
        int fd = shared.fd;
        cr_assert_eq(shared.bytes, bytes);
        cr_assert_eq(fcntl(fd, F_GETFD), FD_CLOEXEC);
        transfer(on, memset(host, POISON, bytes), shared.base, bytes);
        cr_assert(memcmp(host, zeros, bytes) == 0);
        transfer(on, shared.base, memset(host, POISON, bytes), bytes);
        backend->ops->free_shared(backend, &shared);
        cr_assert_eq(fcntl(fd, F_GETFD), -1);
    }
    backend->ops->unpin(backend, host);
    munmap(host, bytes);
    free(zeros);
}

static void check_refusals(device *on) {
    char *memory = device_alloc(on, 256);
    const rc_resample good = {memory, memory, memory, memory + 128, 1,
                              2,      2,      2,      RC_FLOAT32,   RC_FLOAT32};
    rc_resample bad[] = {good, good, good, good, good, good, good};
    bad[0].dtype = RC_INT32;
    bad[1].time_dtype = RC_FLOAT16;
    bad[2].width = -1;
    bad[3].sources = 0;
    bad[4].stamps = NULL;
    bad[5].out = memory + 129;
    bad[6].batch = INT64_MAX / 4;
    for (size_t i = 0; i < COUNT(bad); i++) {
        cr_assert_not(resample_and_wait(on, &bad[i], RC_KERNEL_AUTO), "job %zu", i);
        cr_assert_eq(on->error.status, RC_ERROR_USAGE, "job %zu", i);
    }
    rc_resample empty = {.sources = 5, .dtype = RC_FLOAT32, .time_dtype = RC_FLOAT32};
    cr_assert(resample_and_wait(on, &empty, RC_KERNEL_AUTO));
    if (on->backend->is_gpu) {
        rc_resample wide = good;
        wide.dtype = RC_FLOAT64;
        cr_assert_not(resample_and_wait(on, &wide, RC_KERNEL_OPTIMIZED));
        cr_assert(on->error.status == RC_ERROR_USAGE && strstr(on->error.message, "float64"));
    }
}

Test(cpu, keeps_the_contract) {
    device *on = open_cpu();
    cr_assert_eq(on->backend->granularity, (size_t)sysconf(_SC_PAGESIZE));
    check_memory(on);
    check_refusals(on);
    close_device(on);
}

Test(cuda, keeps_the_contract) {
    device *on = open_gpu();
    /* The context itself takes some, so the driver refuses this. */
    void *memory;
    cr_assert_not(on->backend->ops->alloc(on->backend, on->backend->memory, &memory, &on->error));
    cr_assert_eq(on->error.status, RC_ERROR_RESOURCE);
    check_memory(on);
    check_refusals(on);
    close_device(on);
}

Test(cpu, shared_memory_is_sealed_and_outlives_its_owner) {
    device *on = open_cpu();
    rc_shared_memory shared;
    require(on->backend->ops->alloc_shared(on->backend, 100, &shared, &on->error), "%s",
            on->error.message);
    size_t bytes = shared.bytes;
    cr_assert_eq(ftruncate(shared.fd, 0), -1);
    cr_assert_eq(ftruncate(shared.fd, (off_t)bytes * 2), -1);
    char *view = mmap(NULL, bytes, PROT_READ, MAP_SHARED, shared.fd, 0);
    require(view != MAP_FAILED, "cannot map the descriptor");
    transfer(on, shared.base, "batch", 6);
    on->backend->ops->free_shared(on->backend, &shared);
    cr_assert_str_eq(view, "batch");
    munmap(view, bytes);
    close_device(on);
}

Test(backend, a_missing_gpu_is_a_device_error) {
    rc_backend *backend;
    rc_error error;
    cr_assert_not(rc_backend_open_cuda(9999, &backend, &error));
    cr_assert_eq(error.status, RC_ERROR_DEVICE);
    cr_assert(strstr(error.message, "GPU 9999"), "%s", error.message);
}

Test(backend, kernel_names_parse_back) {
    rc_kernel parsed;
    for (rc_kernel kernel = RC_KERNEL_AUTO; kernel <= RC_KERNEL_BASELINE; kernel++)
        cr_assert(rc_kernel_parse(rc_kernel_name(kernel), &parsed) && parsed == kernel);
    cr_assert_not(rc_kernel_parse("fast", &parsed));
}
