/* Offsets beyond 32 bits. Only the far end of each array is filled and checked. */
#include "tests/kernels/harness.h"
#include "tests/kernels/reference.h"

#include <string.h>
#include <sys/mman.h>

static const rc_kernel kernels[] = {RC_KERNEL_BASELINE, RC_KERNEL_OPTIMIZED};

/* Source i lies at time i, and target j at j - 0.25. */
static void check_dense_tail(device *on, int64_t batch, int64_t length, int64_t width) {
    rc_resample job = {.batch = batch,
                       .sources = length,
                       .target_count = length,
                       .width = width,
                       .dtype = RC_FLOAT16,
                       .time_dtype = RC_FLOAT64};
    size_t rows = batch * length, row_bytes = width * sizeof(uint16_t);
    double *times = host_alloc(rows * sizeof *times);
    for (size_t i = 0; i < rows; i++)
        times[i] = (double)(i % length);
    job.stamps = upload(on, times, rows * sizeof *times, 0);
    for (size_t i = 0; i < rows; i++)
        times[i] -= 0.25;
    job.targets = upload(on, times, rows * sizeof *times, 0);
    char *data = device_alloc(on, rows * row_bytes), *out = device_alloc(on, rows * row_bytes);
    job.data = data;
    job.out = out;

    uint64_t seed = 1;
    uint16_t *ends = random_elements(&seed, RC_FLOAT16, 2 * width, false);
    uint16_t *got = host_alloc(row_bytes);
    transfer(on, data + (rows - 2) * row_bytes, ends, 2 * row_bytes);
    for (size_t k = 0; k < COUNT(kernels); k++) {
        transfer(on, out + (rows - 1) * row_bytes, memset(got, POISON, row_bytes), row_bytes);
        require(resample_and_wait(on, &job, kernels[k]), "%s", on->error.message);
        transfer(on, got, out + (rows - 1) * row_bytes, row_bytes);
        for (int64_t i = 0; i < width; i++)
            require(is_blend(RC_FLOAT16, got[i], RC_FLOAT16, ends[i], ends[width + i], 0.75),
                    "%s kernel, batch %ld: column %ld of the last row is wrong",
                    rc_kernel_name(kernels[k]), (long)batch, (long)i);
    }
    free(times);
    free(ends);
    free(got);
    free_all(on);
}

Test(cuda, resample_beyond_2_to_31_elements) {
    device *on = open_gpu();
    check_dense_tail(on, 1100, 2000, 1000);
    check_dense_tail(on, 1, 2200000, 1000);
    check_dense_tail(on, 1, 2200000, 1001); /* more vectors than the tiles can count */
    close_device(on);
}

Test(cuda, resample_rows_of_millions) {
    device *on = open_gpu();
    check_dense_tail(on, 1, 3, 65535 * 128 - 1); /* the widest that the tiles take */
    check_dense_tail(on, 1, 3, 65535 * 128 + 1);
    close_device(on);
}

enum { FRAME = 1 << 16, FRAMES = (1 << 16) + 2 };
static const size_t large_bytes = (size_t)FRAME * FRAMES;

/* The last frame of `rows` goes to the last place of the batch in `slot`. */
static void check_gather_tail(device *on, char *rows, char *slot) {
    rc_track track = {.rows = rows,
                      .clock = {.rate = 30, .count = FRAMES},
                      .dtype = RC_UINT8,
                      .interp = RC_INTERP_NEAREST};
    rc_sample sample = {.slot = slot,
                        .tracks = upload(on, &track, sizeof track, 0),
                        .anchors = track.clock,
                        .anchor = FRAMES - 1,
                        .batch_index = FRAMES - 1};
    rc_output output = {.mask_offset = -1,
                        .step_count = 1,
                        .part_count = 1,
                        .width = FRAME,
                        .run = FRAME,
                        .dtype = RC_UINT8};
    rc_recipe recipe = {
        &output, &(rc_part){FRAME, FRAME, 0}, &(int32_t){0}, 1, 1, 1, 0, 0, -1, NULL, 0};
    rc_plan plan = {upload(on, &sample, sizeof sample, 0), 1};

    uint64_t seed = 2;
    char *frame = random_elements(&seed, RC_UINT8, FRAME, false), *got = host_alloc(FRAME);
    transfer(on, rows + large_bytes - FRAME, frame, FRAME);
    for (size_t k = 0; k < COUNT(kernels); k++) {
        transfer(on, slot + large_bytes - FRAME, memset(got, POISON, FRAME), FRAME);
        gather_and_wait(on, &recipe, plan, kernels[k]);
        transfer(on, got, slot + large_bytes - FRAME, FRAME);
        cr_assert(memcmp(got, frame, FRAME) == 0, "%s kernel", rc_kernel_name(kernels[k]));
    }
    free(frame);
    free(got);
    close_device(on);
}

Test(cpu, gather_beyond_4_gib) {
    /* Untouched pages cost nothing. */
    char *memory = mmap(NULL, 2 * large_bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(memory != MAP_FAILED, "cannot reserve addresses");
    check_gather_tail(open_cpu(), memory, memory + large_bytes);
    munmap(memory, 2 * large_bytes);
}

Test(cuda, gather_beyond_4_gib) {
    device *on = open_gpu();
    check_gather_tail(on, device_alloc(on, large_bytes), device_alloc(on, large_bytes));
}
