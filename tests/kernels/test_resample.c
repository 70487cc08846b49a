/* One table of cases for the dense call, on every kernel of every back end. */
#include "tests/kernels/harness.h"
#include "tests/kernels/reference.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    SHUFFLED = 1,      /* targets in any order, some outside the stamps */
    REPEATS = 2,       /* equal stamps */
    SPECIALS = 4,      /* infinities and NaNs in data and targets */
    SHIFT_DATA = 8,    /* inputs one element off alignment */
    SHIFT_OUT = 16,    /* the output too */
    UNIX_TIME = 32,    /* milliseconds apart near 1.7e9 s, which only float64 holds */
    CONSTANT = 64,     /* all rows alike */
    BAD_STAMPS = 128,  /* unsorted and NaN: any result will do, but no stray access */
    ONE_PAIRING = 256, /* large, so each data type runs with one time type only */
    GPU_SIZED = 512,   /* for the optimised CUDA kernel, whose tiles grow with the job */
    GAPS = 1024,       /* pauses as long as hundreds of rows, so that guesses by rate fail */
};

typedef struct dense_case {
    const char *name;
    int64_t batch, sources, targets, width;
    unsigned traits;
} dense_case;

static const dense_case cases[] = {
    {"typical", 5, 100, 50, 32, 0},
    {"upsampling", 3, 20, 333, 128, 0},
    {"one source", 4, 1, 9, 8, SHUFFLED},
    {"one source and NaN targets", 4, 1, 70, 16, SPECIALS},
    {"two sources", 3, 2, 40, 24, SHUFFLED},
    {"one target", 9, 77, 1, 12, SHUFFLED},
    {"31 sources", 2, 31, 65, 4, SHUFFLED},
    {"32 sources", 2, 32, 64, 2, SHUFFLED},
    {"33 sources", 2, 33, 63, 3, SHUFFLED},
    {"width 1", 3, 500, 2500, 1, 0},
    {"width 7", 5, 200, 301, 7, 0},
    {"width 14", 5, 500, 250, 14, 0},
    {"width 33", 3, 50, 120, 33, SHUFFLED},
    {"rows wider than a tile", 2, 3, 3, 20488, SHUFFLED | ONE_PAIRING},
    {"odd rows wider than a tile", 2, 3, 3, 9001, SHUFFLED | ONE_PAIRING},
    {"2049 sources", 2, 2049, 700, 8, SHUFFLED},
    {"sources beyond shared memory", 2, 70001, 600, 2, SHUFFLED | REPEATS},
    {"batch beyond 65535", 66000, 2, 1, 1, SHUFFLED | ONE_PAIRING},
    {"enough tiles to make them large", 530, 300, 2048, 1, GPU_SIZED | ONE_PAIRING},
    {"unaligned inputs", 3, 40, 90, 16, SHIFT_DATA},
    {"unaligned output", 3, 40, 90, 16, SHIFT_OUT},
    {"all unaligned", 3, 41, 91, 7, SHIFT_DATA | SHIFT_OUT | SPECIALS},
    {"unsorted targets", 4, 300, 300, 16, SHUFFLED},
    {"repeated stamps", 4, 150, 200, 8, REPEATS},
    {"infinities and NaNs", 4, 60, 200, 24, SPECIALS | SHUFFLED},
    {"infinities in odd rows", 4, 60, 200, 11, SPECIALS | REPEATS},
    {"Unix time", 3, 400, 300, 8, UNIX_TIME},
    {"a constant", 3, 50, 200, 19, CONSTANT},
    {"bad stamps", 5, 97, 150, 8, BAD_STAMPS | SPECIALS},
    {"many bad stamps", 2, 9001, 150, 3, BAD_STAMPS | SHUFFLED},
    {"gaps", 2, 3000, 1500, 3, GAPS | SPECIALS},
    {"gaps, with far more stamps than targets", 3, 20000, 40, 2, GAPS | SHUFFLED | REPEATS},
    {"short items that share a tile", 2503, 9, 5, 3, SPECIALS | SHIFT_DATA | ONE_PAIRING},
    {"width 2, unaligned", 3, 20, 45, 2, SHIFT_OUT | SPECIALS},
    {"odd rows in large tiles", 300, 150, 700, 5, GPU_SIZED | ONE_PAIRING | SHIFT_OUT},
    {"narrow rows, too many to guess", 9, 4000, 1100, 3, GAPS | SPECIALS},
    {"short items whose odd rows are collected", 1501, 35, 10, 7,
     SHIFT_OUT | SPECIALS | ONE_PAIRING},
    {"no batch", 0, 10, 10, 4, 0},
    {"no targets", 3, 10, 0, 4, 0},
    {"no columns", 3, 10, 10, 0, 0},
};

static double time_at(const rc_resample *job, const void *times, int64_t i) {
    return job->time_dtype == RC_FLOAT64 ? ((const double *)times)[i] : ((const float *)times)[i];
}

static void set_time(const rc_resample *job, void *times, int64_t i, double time) {
    if (job->time_dtype == RC_FLOAT64)
        ((double *)times)[i] = time;
    else
        ((float *)times)[i] = (float)time;
}

static void make_times(const rc_resample *job, unsigned traits, int64_t item, uint64_t *seed,
                       void *stamps, void *targets) {
    double period = traits & UNIX_TIME ? 1e-3 : 1;
    double first = traits & UNIX_TIME ? 1.7e9 : random_between(seed, -5, 5), last = first;
    for (int64_t i = 0; i < job->sources; i++) {
        if (i > 0 && !(traits & REPEATS && random_bits(seed) % 3 == 0))
            last += period * random_between(seed, 0.5, 1.5);
        if (i > 0 && traits & GAPS && random_bits(seed) % 700 == 0)
            last += period * random_between(seed, 200, 2000);
        double bad = random_bits(seed) % 5 == 0 ? NAN : random_between(seed, 0, 100);
        set_time(job, stamps, item * job->sources + i, traits & BAD_STAMPS ? bad : last);
    }
    for (int64_t j = 0; j < job->target_count; j++) {
        double time = first + (last - first) * ((double)j + 0.5) / (double)job->target_count;
        if (traits & SHUFFLED)
            time = random_between(seed, first - 2 * period, last + 2 * period);
        uint64_t luck = random_bits(seed);
        int64_t row = traits & SHUFFLED ? (int64_t)(luck >> 8) % job->sources
                                        : j * job->sources / job->target_count;
        if (luck % 8 < 2)
            time = time_at(job, stamps, item * job->sources + row);
        else if (luck % 8 == 2 && traits & SPECIALS)
            time = (const double[]){NAN, INFINITY, -INFINITY}[(luck >> 8) % 3];
        set_time(job, targets, item * job->target_count + j, time);
    }
}

/* The job's arrays are on the host, and it has no output. */
static rc_resample make_job(const dense_case *test, rc_dtype dtype, rc_dtype time_dtype) {
    rc_resample job = {.batch = test->batch,
                       .sources = test->sources,
                       .target_count = test->targets,
                       .width = test->width,
                       .dtype = dtype,
                       .time_dtype = time_dtype};
    uint64_t seed = (uint64_t)(test - cases) * 100 + dtype;
    size_t rows = (size_t)(job.batch * job.sources), row_bytes = job.width * rc_dtype_size(dtype);
    char *data = random_elements(&seed, dtype, rows * job.width, test->traits & SPECIALS);
    for (size_t i = 1; i < rows && test->traits & CONSTANT; i++)
        memcpy(data + i * row_bytes, data, row_bytes);
    void *stamps = host_alloc(rows * sizeof(double));
    void *targets = host_alloc(job.batch * job.target_count * sizeof(double));
    for (int64_t item = 0; item < job.batch; item++)
        make_times(&job, test->traits, item, &seed, stamps, targets);
    job.data = data;
    job.stamps = stamps;
    job.targets = targets;
    return job;
}

static void *run(device *on, rc_kernel kernel, rc_resample job, unsigned traits, const char *name) {
    size_t size = rc_dtype_size(job.dtype), time_size = rc_dtype_size(job.time_dtype);
    size_t rows = job.batch * job.sources, targets = job.batch * job.target_count;
    bool shift = traits & SHIFT_DATA;
    job.data = upload(on, job.data, rows * job.width * size, shift * size);
    job.stamps = upload(on, job.stamps, rows * time_size, shift * time_size);
    job.targets = upload(on, job.targets, targets * time_size, shift * time_size);
    job.out = output_alloc(on, targets * job.width * size, traits & SHIFT_OUT ? size : 0);
    require(resample_and_wait(on, &job, kernel), "%s: %s", name, on->error.message);
    void *out = output_fetch(on, job.out, targets * job.width * size, name);
    free_all(on);
    return out;
}

static void check_target(const rc_resample *job, unsigned traits, int64_t target, const void *out,
                         const char *name) {
    double time = time_at(job, job->targets, target), weight = isnan(time) ? NAN : 0;
    int64_t row = target / job->target_count * job->sources, last = row + job->sources - 1;
    while (row + 256 < last && time_at(job, job->stamps, row + 256) <= time)
        row += 256;
    while (row < last && time_at(job, job->stamps, row + 1) <= time)
        row++;
    double before = time_at(job, job->stamps, row);
    if (row < last && time > before && !(traits & CONSTANT))
        weight = (time - before) / (time_at(job, job->stamps, row + 1) - before);

    for (int64_t i = 0; i < job->width; i++) {
        uint64_t a = bits_at(job->data, job->dtype, row * job->width + i);
        uint64_t b = bits_at(job->data, job->dtype, (row + (row < last)) * job->width + i);
        uint64_t got = bits_at(out, job->dtype, target * job->width + i);
        require(is_blend(job->dtype, got, job->dtype, a, b, weight),
                "%s: target %ld, column %ld: %.9g is not %.9g to %.9g at %.9g", name, (long)target,
                (long)i, decode(job->dtype, got), decode(job->dtype, a), decode(job->dtype, b),
                weight);
    }
}

static void check_case(device *on, rc_kernel kernel, device *cpu, const dense_case *test,
                       rc_dtype dtype, rc_dtype time_dtype) {
    char name[200];
    snprintf(name, sizeof name, "%s (%s data, %s times)", test->name, rc_dtype_name(dtype),
             rc_dtype_name(time_dtype));
    rc_resample job = make_job(test, dtype, time_dtype);
    void *out = run(on, kernel, job, test->traits, name);
    void *plain = run(cpu, RC_KERNEL_BASELINE, job, test->traits, name);
    int64_t targets = test->traits & BAD_STAMPS ? 0 : job.batch * job.target_count;
    for (int64_t target = 0; target < targets; target++)
        check_target(&job, test->traits, target, out, name);
    for (int64_t i = 0; i < targets * job.width; i++)
        require(is_same(dtype, bits_at(out, dtype, i), bits_at(plain, dtype, i)),
                "%s: element %ld differs from the portable CPU kernel's", name, (long)i);
    free(out);
    free(plain);
    free((void *)job.data);
    free((void *)job.stamps);
    free((void *)job.targets);
}

static void check_table(device *on, rc_kernel kernel) {
    device *cpu = open_cpu();
    for (const dense_case *test = cases; test < cases + COUNT(cases); test++) {
        if (test->traits & GPU_SIZED && !(on->backend->is_gpu && kernel == RC_KERNEL_OPTIMIZED))
            continue;
        for (rc_dtype dtype = RC_FLOAT16; dtype <= RC_FLOAT64; dtype++) {
            rc_kernel chosen =
                dtype == RC_FLOAT64 && kernel == RC_KERNEL_OPTIMIZED ? RC_KERNEL_AUTO : kernel;
            bool both = !(test->traits & ONE_PAIRING), even = dtype % 2 == 0;
            if (both || even)
                check_case(on, chosen, cpu, test, dtype, RC_FLOAT64);
            if ((both || !even) && !(test->traits & UNIX_TIME))
                check_case(on, chosen, cpu, test, dtype, RC_FLOAT32);
        }
    }
    close_device(cpu);
    close_device(on);
}

Test(cpu_kernels, resample_portable) {
    check_table(open_cpu(), RC_KERNEL_BASELINE);
}

Test(cpu_kernels, resample_vectorised) {
    check_table(open_cpu(), RC_KERNEL_OPTIMIZED);
}

Test(cuda_kernels, resample_baseline) {
    check_table(open_gpu(), RC_KERNEL_BASELINE);
}

Test(cuda_kernels, resample_optimized) {
    check_table(open_gpu(), RC_KERNEL_OPTIMIZED);
}
