/* Conversions at every value and rounding boundary of the half types, and the blend's edges. */
#include "kernels/blend.h"
#include "tests/kernels/harness.h"
#include "tests/kernels/reference.h"

/* Gathers one row of `count` elements into another type. */
static void check_conversion(device *on, rc_kernel kernel, const void *row, int32_t count,
                             rc_dtype from, rc_dtype to) {
    size_t bytes = 256 + count * rc_dtype_size(to);
    rc_track track = {.rows = upload(on, row, count * rc_dtype_size(from), 0),
                      .picks = upload(on, &(rc_pick){0}, sizeof(rc_pick), 0),
                      .dtype = from};
    rc_sample sample = {.slot = output_alloc(on, bytes, 0),
                        .tracks = upload(on, &track, sizeof track, 0)};
    rc_output output = {.offset = 256,
                        .mask_offset = -1,
                        .step_count = 1,
                        .part_count = 1,
                        .width = count,
                        .run = count,
                        .dtype = to};
    rc_recipe recipe = {
        &output, &(rc_part){count, count, 0}, &(int32_t){0}, 1, 1, 1, 0, 8, -1, NULL, 0};
    gather_and_wait(on, &recipe, (rc_plan){upload(on, &sample, sizeof sample, 0), 1}, kernel);
    char *slot = output_fetch(on, sample.slot, bytes, "conversion");
    for (int32_t i = 0; i < count; i++) {
        uint64_t source = bits_at(row, from, i), got = bits_at(slot + 256, to, i);
        require(is_blend(to, got, from, source, 0, 0), "%s %a became %s %a", rc_dtype_name(from),
                decode(from, source), rc_dtype_name(to), decode(to, got));
    }
    free(slot);
    free_all(on);
}

static void check_half_type(device *on, rc_kernel kernel, rc_dtype half) {
    /* Only finite rows stay on the CPU's vector path, so they go alone first. */
    int32_t finite = (int32_t)encode(half, INFINITY), all = 1 << 16;
    uint16_t *patterns = host_alloc(all * sizeof *patterns);
    for (int32_t i = 0; i < all; i++)
        patterns[i] = (uint16_t)i;
    check_conversion(on, kernel, patterns, finite, half, RC_FLOAT32);
    check_conversion(on, kernel, patterns, all, half, RC_FLOAT32);
    free(patterns);

    /* Each value, the midpoint above it, and that midpoint's neighbours, which for float64 are
     * too close to survive a first rounding to float32. */
    float *floats = host_alloc(sizeof *floats * 4 * finite);
    double *doubles = host_alloc(sizeof *doubles * 4 * finite);
    for (int32_t bits = 0, i = 0; bits < finite; bits++, i += 4) {
        double value = decode(half, bits), sign = bits % 3 == 0 ? -1 : 1;
        double gap =
            bits + 1 < finite ? decode(half, bits + 1) - value : value - decode(half, bits - 1);
        doubles[i] = floats[i] = (float)(sign * value);
        doubles[i + 1] = floats[i + 1] = (float)(sign * (value + gap / 2));
        floats[i + 2] = nextafterf(floats[i + 1], INFINITY);
        floats[i + 3] = nextafterf(floats[i + 1], -INFINITY);
        doubles[i + 2] = nextafter(doubles[i + 1], INFINITY);
        doubles[i + 3] = nextafter(doubles[i + 1], -INFINITY);
    }
    check_conversion(on, kernel, floats, 4 * finite, RC_FLOAT32, half);
    check_conversion(on, kernel, doubles, 4 * finite, RC_FLOAT64, half);
    free(floats);
    free(doubles);
}

static void check_conversions(device *on) {
    for (rc_kernel kernel = RC_KERNEL_OPTIMIZED; kernel <= RC_KERNEL_BASELINE; kernel++) {
        check_half_type(on, kernel, RC_FLOAT16);
        check_half_type(on, kernel, RC_BFLOAT16);
    }
    close_device(on);
}

Test(cpu, conversions_round_once_to_nearest_even) {
    check_conversions(open_cpu());
}

Test(cuda, conversions_round_once_to_nearest_even) {
    check_conversions(open_gpu());
}

Test(reference, agrees_with_known_bit_patterns) {
    cr_assert_eq(encode(RC_FLOAT16, 1), 0x3c00);
    cr_assert_eq(encode(RC_FLOAT16, -65519), 0xfbff);
    cr_assert_eq(encode(RC_FLOAT16, 65520), 0x7c00);
    cr_assert_eq(encode(RC_FLOAT16, 0x1p-24), 1);
    cr_assert_eq(encode(RC_BFLOAT16, 3.140625), 0x4049);
    cr_assert_eq(encode(RC_FLOAT32, 0.1), rc_float_bits(0.1f));
    cr_assert_eq(decode(RC_FLOAT16, 0xc500), -5);
    cr_assert_eq(decode(RC_INT8, 0x80), -128);
    cr_assert_eq(decode(RC_INT64, UINT64_MAX), -1);
}

Test(reference, rejects_wrong_results) {
    uint64_t one = encode(RC_FLOAT32, 1), three = encode(RC_FLOAT32, 3);
    const double wrong[] = {2.0001, 1.9999, NAN, INFINITY};
    cr_assert(is_blend(RC_FLOAT32, encode(RC_FLOAT32, 2), RC_FLOAT32, one, three, 0.5));
    for (size_t i = 0; i < COUNT(wrong); i++)
        cr_assert_not(
            is_blend(RC_FLOAT32, encode(RC_FLOAT32, wrong[i]), RC_FLOAT32, one, three, 0.5));
    cr_assert_not(is_blend(RC_FLOAT32, 0, RC_FLOAT32, encode(RC_FLOAT32, -0.0), one, 0));
}

Test(blend, treats_infinities_as_numpy_does) {
    static const struct {
        float a, b, want;
    } cases[] = {
        {INFINITY, 1, INFINITY},           {1, INFINITY, INFINITY},    {-INFINITY, 1, -INFINITY},
        {-INFINITY, -INFINITY, -INFINITY}, {INFINITY, -INFINITY, NAN}, {INFINITY, NAN, NAN},
    };
    /* A weight just under 1 narrows to 1. */
    const float weights[] = {1e-30f, 0.25f, 1};
    for (size_t i = 0; i < COUNT(cases); i++) {
        for (size_t w = 0; w < COUNT(weights); w++) {
            float want = cases[i].want, narrow = rc_lerp_float(cases[i].a, cases[i].b, weights[w]);
            double wide = rc_lerp_double(cases[i].a, cases[i].b, weights[w]);
            cr_assert(isnan(want) ? isnan(narrow) && isnan(wide) : narrow == want && wide == want,
                      "case %zu at weight %g", i, weights[w]);
        }
    }
}

Test(blend, survives_a_difference_that_overflows) {
    cr_assert_eq(rc_lerp_float(-0x1p127f, 0x1p127f, 0.75f), 0x1p126f);
    cr_assert_eq(rc_lerp_double(-0x1p1023, 0x1p1023, 0.75), 0x1p1022);
}
