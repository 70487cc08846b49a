/* One table of cases for each fused op, on both back ends and in all three types. */
#include "kernels/ops/table.h"
#include "tests/kernels/harness.h"
#include "tests/kernels/op_reference.h"
#include "tests/kernels/reference.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    SHIFTED = 1 << 0,  /* no array is aligned beyond its elements */
    SPACED = 1 << 1,   /* unused NaNs lie between the inputs' rows */
    BARE = 1 << 2,     /* without the arrays that are optional */
    FAR = 1 << 3,      /* x lies near 1000 */
    HOLES = 1 << 4,    /* x has -inf, in all of its first row; or keys are padding, and NaN */
    WITH_NAN = 1 << 5, /* in the last row of x */
    LIBRARY = 1 << 6,  /* cuBLASLt is allowed */
};

static const char *const op_names[] = {
    [SILU_MUL] = "silu_mul", [RELU_SCALE] = "relu_scale", [LAYER_NORM] = "layer_norm",
    [SOFTMAX] = "softmax",   [LINEAR] = "linear",         [ATTENTION] = "attention"};

typedef struct op_case {
    int64_t rows, width;
    unsigned traits;
    rc_activation activation;
    int64_t other_rows, depth, key_count;
} op_case;

static const op_case row_cases[] = {
    {0, 5, .other_rows = 1},
    {1, 1, .other_rows = 1},
    {67, 7, WITH_NAN, .other_rows = 67},
    {300, 16, SPACED, .other_rows = 3},
    {131, 13, SHIFTED | SPACED, .other_rows = 131},
    {150, 50, WITH_NAN, .other_rows = 4},
    {35, 64, SHIFTED, .other_rows = 35},
    {7, 1001, SHIFTED, .other_rows = 7},
    {9, 197, SPACED, .other_rows = 1},
    {21, 256, BARE | FAR, .other_rows = 21},
    {13, 768, WITH_NAN, .other_rows = 13},
    {6, 1152, SPACED, .other_rows = 2},
    {5, 4096, .other_rows = 5},
    {3, 5001, BARE, .other_rows = 3},
    {2, 16384, .other_rows = 1},
    {3, 40008, WITH_NAN, .other_rows = 3},
    {2, 33001, BARE | FAR | SPACED, .other_rows = 2},
    {2, 20011, SHIFTED, .other_rows = 1},
    {1, 131080, .other_rows = 1},
    {1, 139267, .other_rows = 1},
};

static const op_case softmax_cases[] = {
    {40, 3, .traits = HOLES},
    {7, 512, .traits = HOLES | WITH_NAN},
    {3, 3000, .traits = HOLES | SHIFTED},
    {2, 50000, .traits = HOLES},
};

static const op_case linear_cases[] = {
    {1, 1, .depth = 1},
    {5, 9, .depth = 0, .activation = RC_ACTIVATION_GELU},
    {70, 33, WITH_NAN, .depth = 7, .activation = RC_ACTIVATION_RELU},
    {33, 64, SHIFTED, .depth = 128, .activation = RC_ACTIVATION_SILU},
    {400, 24, SPACED | BARE, .depth = 104},
    {130, 216, WITH_NAN, .depth = 200, .activation = RC_ACTIVATION_GELU},
    {129, 130, SPACED, .depth = 88, .activation = RC_ACTIVATION_RELU},
    {3, 130, .depth = 4096, .activation = RC_ACTIVATION_SILU},
    {65, 72, LIBRARY | SPACED, .depth = 64},
    {65, 72, LIBRARY | WITH_NAN, .depth = 64, .activation = RC_ACTIVATION_RELU},
    {17, 40, LIBRARY | BARE, .depth = 96, .activation = RC_ACTIVATION_RELU},
    {17, 40, LIBRARY, .depth = 96, .activation = RC_ACTIVATION_GELU},
    {19, 7, LIBRARY | SHIFTED, .depth = 13, .activation = RC_ACTIVATION_SILU},
};

static const op_case attention_cases[] = {
    {1, 1, .depth = 1, .key_count = 1},
    {3, 8, .depth = 8, .key_count = 0},
    {16, 32, HOLES, .depth = 32, .key_count = 16},
    {20, 64, SPACED, .depth = 64, .key_count = 31},
    {9, 128, HOLES | WITH_NAN, .depth = 128, .key_count = 5},
    {65, 7, HOLES | SHIFTED, .depth = 13, .key_count = 70},
    {130, 32, HOLES | SPACED, .depth = 32, .key_count = 450},
    {100, 64, WITH_NAN, .depth = 64, .key_count = 257},
    {70, 128, HOLES, .depth = 128, .key_count = 330},
    {40, 48, HOLES, .depth = 80, .key_count = 64},
    {18, 264, HOLES, .depth = 256, .key_count = 67},
    {5, 130, .depth = 131, .key_count = 20},
};

enum { ITEMS = 3, HEADS = 2, SPACING = 8, MAX_ARRAYS = 8 };

/* A job, and its twin with the same numbers as doubles on the host. */
typedef struct trial {
    device *on;
    tested_op op;
    unsigned traits;
    uint64_t seed;
    rc_op_job job, twin;
    void *host[MAX_ARRAYS];
    int host_count;
} trial;

static void *keep(trial *t, size_t bytes) {
    return t->host[t->host_count++] = host_alloc(bytes);
}

static size_t shift(const trial *t) {
    return t->traits & SHIFTED ? rc_dtype_size(t->job.dtype) : 0;
}

static int64_t extent(const trial *t, const rc_operand *operand, int64_t rows) {
    return t->job.items ? t->job.items * operand->item_stride : rows * operand->row_stride;
}

/* Spaced heads lie side by side in a row, as a fused projection leaves them. */
static rc_operand random_rows(trial *t, int64_t rows, int64_t width, bool spaced, double centre) {
    int64_t heads = t->job.heads ? t->job.heads : 1, pitch = width + (spaced ? SPACING : 0);
    rc_operand made = {NULL, pitch * (spaced ? heads : 1), pitch * (spaced ? 1 : rows),
                       pitch * heads * rows};
    int64_t count = extent(t, &made, rows);
    double *values = made.data = keep(t, (size_t)count * sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = i % pitch < width ? centre + random_between(&t->seed, -2, 2) : NAN;
    return made;
}

/* Rounds `twin` to the job's type, and gives its copy on the device. */
static rc_operand send(trial *t, rc_operand twin, int64_t rows) {
    size_t size = rc_dtype_size(t->job.dtype), count = (size_t)extent(t, &twin, rows);
    char *elements = host_alloc(count * size);
    double *values = twin.data;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = encode(t->job.dtype, values[i]);
        memcpy(elements + i * size, &bits, size);
        values[i] = decode(t->job.dtype, bits);
    }
    twin.data = upload(t->on, elements, count * size, shift(t));
    free(elements);
    return twin;
}

static void add_weights(trial *t, int64_t rows, int64_t width, const void **own,
                        const void **twin) {
    rc_operand made = random_rows(t, rows, width, false, 0);
    *twin = made.data;
    *own = send(t, made, rows).data;
}

/* The first item is all padding, the second has it at both ends, the third here and there. */
static void pad_keys(trial *t) {
    int64_t count = t->job.key_count;
    uint8_t *is_pad = keep(t, (size_t)(ITEMS * count));
    for (int64_t i = 0; i < ITEMS * count; i++) {
        int64_t item = i / count, key = i % count;
        is_pad[i] = item == 0 || (item == 1 ? key < count / 3 || key > count * 2 / 3
                                            : random_bits(&t->seed) % 4 == 0);
        const rc_operand both[] = {t->twin.keys, t->twin.values};
        for (size_t j = 0; is_pad[i] && j < COUNT(both); j++)
            ((double *)both[j].data)[item * both[j].item_stride + key * both[j].row_stride] = NAN;
    }
    t->twin.is_pad = is_pad;
    t->job.is_pad = upload(t->on, is_pad, (size_t)(ITEMS * count), 1);
}

static void add_keys(trial *t) {
    rc_op_job *job = &t->job, *twin = &t->twin;
    twin->keys = random_rows(t, job->key_count, job->depth, t->traits & SPACED, 0);
    twin->values = random_rows(t, job->key_count, job->width, t->traits & SPACED, 0);
    if (t->traits & HOLES)
        pad_keys(t);
    job->keys = send(t, twin->keys, job->key_count);
    job->values = send(t, twin->values, job->key_count);
}

static void add_inputs(trial *t) {
    rc_op_job *job = &t->job, *twin = &t->twin;
    tested_op op = t->op;
    bool has_depth = op == LINEAR || op == ATTENTION, full = !(t->traits & BARE);
    twin->x = random_rows(t, job->rows, has_depth ? job->depth : job->width, t->traits & SPACED,
                          t->traits & FAR ? 1000 : 0);
    double *x = twin->x.data;
    for (int64_t i = 0; op == SOFTMAX && t->traits & HOLES && i < job->rows * job->width; i++)
        x[i] = i < job->width || random_bits(&t->seed) % 2 ? -INFINITY : x[i];
    if (t->traits & WITH_NAN)
        x[(job->rows - 1) * twin->x.row_stride + 1] = NAN;
    job->x = send(t, twin->x, job->rows);

    if (op == SILU_MUL || (full && (op == RELU_SCALE || op == LAYER_NORM))) {
        twin->other = random_rows(t, job->other_rows, job->width, t->traits & SPACED, 0);
        job->other = send(t, twin->other, job->other_rows);
    }
    if (op == LINEAR || (full && op == LAYER_NORM))
        add_weights(t, job->width, has_depth ? job->depth : 1, &job->weight, &twin->weight);
    if (full && (op == LINEAR || op == LAYER_NORM))
        add_weights(t, 1, job->width, &job->bias, &twin->bias);
    if (op == ATTENTION)
        add_keys(t);
    if (t->traits & LIBRARY)
        job->library_scratch = device_alloc(t->on, job->library_scratch_bytes = 1 << 20);
}

static void compare(const trial *t, const void *out, int64_t rows, const char *name) {
    rc_dtype dtype = t->job.dtype;
    double rounding = dtype == RC_FLOAT32 ? 0x1p-24 : dtype == RC_FLOAT16 ? 0x1p-11 : 0x1p-8;
    double slack = 1e-6, least = dtype == RC_FLOAT16 ? 0x1p-24 : 1e-30;
    if (t->op == ATTENTION) /* tensor cores take the weights in the job's type */
        slack = 4e-6 + (t->on->backend->is_gpu ? rounding : 0);
    if (t->traits & LIBRARY && t->job.activation > RC_ACTIVATION_RELU) /* rounded before it too */
        slack += t->on->backend->is_gpu ? rounding : 0;
    if (t->job.activation == RC_ACTIVATION_GELU && dtype != RC_FLOAT32)
        least = 4e-6;
    expected *wanted = host_alloc((size_t)t->job.width * sizeof *wanted);
    for (int64_t row = 0; row < rows; row++) {
        expect_row(t->op, &t->twin, row, wanted);
        for (int64_t i = 0; i < t->job.width; i++) {
            double got = decode(dtype, bits_at(out, dtype, (size_t)(row * t->job.width + i)));
            double value = wanted[i].value;
            double allowed = rounding * fabs(value) + slack * wanted[i].size + least;
            require(isnan(value) ? isnan(got) : fabs(got - value) <= allowed,
                    "%s: row %ld, column %ld is %.9g, not %.9g", name, (long)row, (long)i, got,
                    value);
        }
    }
    free(wanted);
}

static void check_case(device *on, tested_op op, rc_dtype dtype, const op_case *test) {
    char name[200];
    snprintf(name, sizeof name, "%s of %s, %ld by %ld, depth %ld", op_names[op],
             rc_dtype_name(dtype), (long)test->rows, (long)test->width, (long)test->depth);
    trial t = {
        .on = on, .op = op, .traits = test->traits, .seed = (uint64_t)(test->rows + test->width)};
    t.twin = t.job = (rc_op_job){.op = rc_op_named(op_names[op]),
                                 .dtype = dtype,
                                 .rows = test->rows,
                                 .width = test->width,
                                 .depth = test->depth,
                                 .other_rows = test->other_rows,
                                 .number = op == RELU_SCALE ? -1.7f : 1e-5f,
                                 .activation = test->activation,
                                 .items = op == ATTENTION ? ITEMS : 0,
                                 .heads = op == ATTENTION ? HEADS : 0,
                                 .key_count = test->key_count};
    add_inputs(&t);
    int64_t rows = test->rows * (op == ATTENTION ? ITEMS * HEADS : 1);
    int64_t head = test->rows * test->width;
    size_t bytes = (size_t)(rows * test->width) * rc_dtype_size(dtype);
    t.job.out = (rc_operand){output_alloc(on, bytes, shift(&t)), test->width, head, HEADS * head};
    const rc_backend_ops *ops = on->backend->ops;
    require(ops->run_op(on->backend, ops->queue_stream(on->queue), &t.job, &on->error), "%s: %s",
            name, on->error.message);
    void *out = output_fetch(on, t.job.out.data, bytes, name);
    compare(&t, out, rows, name);
    free(out);
    while (t.host_count > 0)
        free(t.host[--t.host_count]);
    free_all(on);
}

static void check_cases(device *on, tested_op op, const op_case *cases, size_t count) {
    for (size_t i = 0; i < count; i++)
        for (rc_dtype dtype = RC_FLOAT16; dtype <= RC_FLOAT32; dtype++)
            check_case(on, op, dtype, &cases[i]);
}

static void check_row_ops(device *on) {
    for (tested_op op = SILU_MUL; op <= SOFTMAX; op++)
        check_cases(on, op, row_cases, COUNT(row_cases));
    check_cases(on, SOFTMAX, softmax_cases, COUNT(softmax_cases));
    close_device(on);
}

static void check_linear(device *on) {
    check_cases(on, LINEAR, linear_cases, COUNT(linear_cases));
    close_device(on);
}

static void check_attention(device *on) {
    check_cases(on, ATTENTION, attention_cases, COUNT(attention_cases));
    close_device(on);
}

Test(cpu_kernels, ops_on_rows) {
    check_row_ops(open_cpu());
}

Test(cpu_kernels, ops_linear) {
    check_linear(open_cpu());
}

Test(cpu_kernels, ops_attention) {
    check_attention(open_cpu());
}

Test(cuda_kernels, ops_on_rows) {
    check_row_ops(open_gpu());
}

Test(cuda_kernels, ops_linear) {
    check_linear(open_gpu());
}

Test(cuda_kernels, ops_attention) {
    check_attention(open_gpu());
}

static void expect_refusal(device *on, rc_op_job job, const char *message) {
    cr_expect_not(on->backend->ops->run_op(on->backend, NULL, &job, &on->error));
    cr_expect_eq(on->error.status, RC_ERROR_USAGE);
    cr_expect_str_eq(on->error.message, message);
}

Test(cpu_kernels, ops_refuse_a_wrong_job) {
    device *on = open_cpu();
    float x[2] = {0}, out[2];
    rc_op_job job = {rc_op_named("silu_mul"), RC_FLOAT32,          1, 1,
                     .x = {.data = x},        .out = {.data = out}};
    expect_refusal(on, job, "silu_mul: `other` is NULL");
    job.other.data = (char *)x + 2;
    expect_refusal(on, job, "silu_mul: `other` is not aligned to its float32 elements");
    job.other.data = x;
    expect_refusal(on, job, "silu_mul: `other` has no rows");
    job.width = -1;
    expect_refusal(on, job, "silu_mul: a size is negative");
    job.dtype = RC_FLOAT64;
    expect_refusal(on, job, "silu_mul: the data must be float32, float16 or bfloat16");
    job.op = rc_op_named("tanh");
    expect_refusal(on, job, "there is no such op");
    close_device(on);
}
