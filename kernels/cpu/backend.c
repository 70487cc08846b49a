/* The CPU back end. Its device is the host, and its queues run each operation at once. */
#include "kernels/cpu/image/image.h"
#include "kernels/cpu/kernels.h"
#include "kernels/dense.h"
#include "kernels/ops/table.h"
#include "kernels/ops/tasks.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { ALIGNMENT = 256, HUGE_PAGE = 2 << 20 };

typedef struct cpu_backend {
    rc_backend base;
    rc_pool *pool;
    rc_row_writer *fastest;
} cpu_backend;

typedef struct cpu_queue {
    const cpu_backend *backend;
    double seconds; /* timed so far */
} cpu_queue;

static rc_row_writer *row_writer(const cpu_backend *cpu, rc_kernel kernel) {
    return kernel == RC_KERNEL_BASELINE ? rc_row_write_portable : cpu->fastest;
}

static void cpu_close(rc_backend *backend) {
    free(backend);
}

static bool cpu_check(rc_backend *backend, rc_error *error) {
    (void)backend, (void)error;
    return true;
}

/* The kernel would promise more than the machine has, and kill the process on first use. */
static bool check_fits(const rc_backend *backend, size_t bytes, rc_error *error) {
    if (bytes > backend->memory)
        return rc_fail(error, RC_ERROR_RESOURCE, "cannot allocate %zu bytes: the host has %zu",
                       bytes, backend->memory);
    return true;
}

static bool cpu_alloc(rc_backend *backend, size_t bytes, void **memory, rc_error *error) {
    if (!check_fits(backend, bytes, error))
        return false;
    size_t page = backend->granularity;
    size_t alignment = bytes >= HUGE_PAGE ? HUGE_PAGE : bytes >= page ? page : ALIGNMENT;
    if (posix_memalign(memory, alignment, bytes ? bytes : 1) != 0)
        return rc_fail(error, RC_ERROR_RESOURCE, "cannot allocate %zu bytes of host memory", bytes);
    /* Rows are read at random, which small pages make slow. */
    if (bytes >= HUGE_PAGE)
        madvise(*memory, bytes / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return true;
}

/* malloc may keep what is freed, and the budget would then be spent twice. */
static void cpu_free(rc_backend *backend, void *memory) {
    size_t bytes = malloc_usable_size(memory), page = backend->granularity;
    if (bytes >= page && (uintptr_t)memory % page == 0)
        madvise(memory, bytes / page * page, MADV_DONTNEED);
    free(memory);
}

static bool cpu_alloc_shared(rc_backend *backend, size_t bytes, rc_shared_memory *memory,
                             rc_error *error) {
    if (!check_fits(backend, bytes, error))
        return false;
    size_t page = backend->granularity;
    bytes = bytes ? (bytes + page - 1) / page * page : page;
    /* Sealed, or a client could truncate the file and fault the daemon. */
    int fd = memfd_create("robocached", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *base = MAP_FAILED;
    if (fd >= 0 && ftruncate(fd, (off_t)bytes) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (base == MAP_FAILED) {
        rc_error_set(error, RC_ERROR_RESOURCE, "cannot share %zu bytes of host memory: %s", bytes,
                     strerror(errno));
        if (fd >= 0)
            close(fd);
        return false;
    }
    *memory = (rc_shared_memory){base, bytes, fd};
    return true;
}

static void cpu_free_shared(rc_backend *backend, rc_shared_memory *memory) {
    (void)backend;
    if (!memory->base)
        return;
    munmap(memory->base, memory->bytes);
    close(memory->fd);
    *memory = (rc_shared_memory){.fd = -1};
}

/* Host memory is already the device's own, so there is nothing to pin. */
static bool cpu_pin(rc_backend *backend, void *host, size_t bytes, rc_error *error) {
    (void)backend, (void)host, (void)bytes, (void)error;
    return true;
}

static void cpu_unpin(rc_backend *backend, void *host) {
    (void)backend, (void)host;
}

static bool cpu_queue_open(rc_backend *backend, rc_queue **queue, rc_error *error) {
    cpu_queue *opened = malloc(sizeof *opened);
    if (!opened)
        return rc_fail_memory(error);
    *opened = (cpu_queue){.backend = (const cpu_backend *)backend};
    *queue = (rc_queue *)opened;
    return true;
}

static void cpu_queue_close(rc_queue *queue) {
    free(queue);
}

static bool cpu_wait(rc_queue *queue, double *seconds, rc_error *error) {
    (void)error;
    cpu_queue *own = (cpu_queue *)queue;
    if (seconds) {
        *seconds = own->seconds;
        own->seconds = 0;
    }
    return true;
}

typedef struct copy_job {
    char *to;
    const char *from;
} copy_job;

static void copy_bytes(void *context, int64_t begin, int64_t end) {
    const copy_job *work = context;
    memcpy(work->to + begin, work->from + begin, (size_t)(end - begin));
}

static bool cpu_copy(rc_queue *queue, void *to, const void *from, size_t bytes, rc_error *error) {
    (void)error;
    copy_job work = {to, from};
    rc_pool_run(((cpu_queue *)queue)->backend->pool, (int64_t)bytes, 1 << 20, copy_bytes, &work);
    return true;
}

static bool cpu_copy_list(rc_queue *queue, const rc_copy *copies, size_t count, rc_error *error) {
    for (const rc_copy *each = copies; each < copies + count; each++)
        cpu_copy(queue, each->to, each->from, each->bytes, error);
    return true;
}

/* The CPU reads the recipe as it is, so its gatherer is a copy of it. */
static bool cpu_gatherer_open(rc_backend *backend, const rc_recipe *recipe, rc_gatherer **gatherer,
                              rc_error *error) {
    (void)backend;
    rc_recipe *copy = malloc(sizeof *copy);
    if (!copy)
        return rc_fail_memory(error);
    *copy = *recipe;
    *gatherer = (rc_gatherer *)copy;
    return true;
}

static void cpu_gatherer_close(rc_gatherer *gatherer) {
    free(gatherer);
}

static size_t cpu_gatherer_bytes(const rc_recipe *recipe) {
    (void)recipe;
    return 0;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void cpu_time(rc_queue *queue, bool start) {
    ((cpu_queue *)queue)->seconds += start ? -now() : now();
}

static bool cpu_gather(rc_queue *queue, const rc_gatherer *gatherer, rc_plan plan, rc_kernel kernel,
                       rc_error *error) {
    (void)error;
    cpu_queue *own = (cpu_queue *)queue;
    cpu_time(queue, true);
    rc_cpu_gather(own->backend->pool, row_writer(own->backend, kernel), (const rc_recipe *)gatherer,
                  plan);
    cpu_time(queue, false);
    return true;
}

static bool cpu_resample(rc_backend *backend, void *stream, const rc_resample *job,
                         rc_kernel kernel, rc_error *error) {
    (void)stream;
    const cpu_backend *cpu = (const cpu_backend *)backend;
    if (!rc_dense_check(job, error))
        return false;
    if (!rc_dense_is_empty(job))
        rc_cpu_resample(cpu->pool, row_writer(cpu, kernel), job);
    return true;
}

static bool cpu_run_op(rc_backend *backend, void *stream, const rc_op_job *job, rc_error *error) {
    (void)stream;
    const cpu_backend *cpu = (const cpu_backend *)backend;
    rc_cpu_op call = {job, cpu->pool, cpu->fastest};
    return rc_op_check(job, error) && (rc_op_is_empty(job) || rc_op_at(job->op)->cpu(&call, error));
}

static bool cpu_transform(rc_backend *backend, void *stream, const rc_image_job *job,
                          rc_error *error) {
    (void)stream;
    const cpu_backend *cpu = (const cpu_backend *)backend;
    return rc_cpu_transform(cpu->pool, job, cpu->fastest != rc_row_write_portable, error);
}

static void *cpu_queue_stream(rc_queue *queue) {
    (void)queue;
    return NULL;
}

static const rc_backend_ops cpu_ops = {
    .close = cpu_close,
    .check = cpu_check,
    .alloc = cpu_alloc,
    .free = cpu_free,
    .alloc_shared = cpu_alloc_shared,
    .free_shared = cpu_free_shared,
    .pin = cpu_pin,
    .unpin = cpu_unpin,
    .queue_open = cpu_queue_open,
    .queue_close = cpu_queue_close,
    .wait = cpu_wait,
    .time = cpu_time,
    .copy = cpu_copy,
    .copy_list = cpu_copy_list,
    .gatherer_open = cpu_gatherer_open,
    .gatherer_close = cpu_gatherer_close,
    .gatherer_bytes = cpu_gatherer_bytes,
    .gather = cpu_gather,
    .resample = cpu_resample,
    .run_op = cpu_run_op,
    .transform = cpu_transform,
    .queue_stream = cpu_queue_stream,
    .decoder_open = rc_cpu_decoder_open,
    .decoder_close = rc_cpu_decoder_close,
    .decode = rc_cpu_decode,
};

bool rc_backend_open_cpu(rc_pool *pool, rc_backend **backend, rc_error *error) {
    cpu_backend *cpu = calloc(1, sizeof *cpu);
    if (!cpu)
        return rc_fail_memory(error);
    rc_row_writer *avx2 = rc_row_writer_avx2();
    cpu->pool = pool;
    cpu->fastest = avx2 ? avx2 : rc_row_write_portable;
    cpu->base.ops = &cpu_ops;
    cpu->base.granularity = (size_t)sysconf(_SC_PAGESIZE);
    cpu->base.memory = (size_t)sysconf(_SC_PHYS_PAGES) * cpu->base.granularity;
    int threads = rc_pool_threads(pool);
    snprintf(cpu->base.name, sizeof cpu->base.name, "CPU (%d thread%s%s)", threads,
             threads == 1 ? "" : "s", avx2 ? ", AVX2" : "");
    *backend = &cpu->base;
    return true;
}
