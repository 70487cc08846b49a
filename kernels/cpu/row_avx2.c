/* Rows eight floats or four doubles at a time. Short rows, rare type pairs and rows with a result
 * that is not finite go to the portable writer. */
#include "kernels/cpu/row.h"

#ifdef __x86_64__

#include "kernels/cpu/avx2.h"

#include <cpuid.h>

AVX2_INLINE __m256 load_floats(const void *row, rc_dtype dtype, int64_t i) {
    const void *at = (const char *)row + i * rc_element_size(dtype);
    switch (dtype) {
    case RC_FLOAT32:
        return _mm256_loadu_ps(at);
    case RC_FLOAT16:
        return _mm256_cvtph_ps(_mm_loadu_si128(at));
    case RC_BFLOAT16:
        return _mm256_castsi256_ps(
            _mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128(at)), 16));
    case RC_INT16:
        return _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(_mm_loadu_si128(at)));
    case RC_UINT16:
        return _mm256_cvtepi32_ps(_mm256_cvtepu16_epi32(_mm_loadu_si128(at)));
    case RC_INT8:
        return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadu_si64(at)));
    default:
        return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadu_si64(at)));
    }
}

/* Returns whether every result was finite. The last vector overlaps the one before it, so there is
 * no scalar tail. Callers pass constants for `from` and `to` to have the switches folded. */
AVX2_INLINE bool write_floats(rc_blend blend, rc_dtype from, rc_dtype to, int64_t count,
                              void *out) {
    __m256 weight = _mm256_set1_ps((float)blend.weight), zero = _mm256_setzero_ps(), nans = zero;
    for (int64_t next = 0; next < count; next += 8) {
        int64_t i = next + 8 <= count ? next : count - 8;
        __m256 values = load_floats(blend.a, from, i);
        if (blend.weight != 0) {
            __m256 rise = _mm256_sub_ps(load_floats(blend.b, from, i), values);
            values = _mm256_add_ps(values, _mm256_mul_ps(weight, rise));
        }
        nans = _mm256_or_ps(nans, _mm256_mul_ps(values, zero)); /* 0 * inf is NaN */
        store_floats(out, to, i, values);
    }
    return _mm256_movemask_ps(_mm256_cmp_ps(nans, nans, _CMP_UNORD_Q)) == 0;
}

AVX2_INLINE __m256d load_doubles(const void *row, rc_dtype dtype, int64_t i) {
    if (dtype == RC_FLOAT64)
        return _mm256_loadu_pd((const double *)row + i);
    return _mm256_cvtps_pd(_mm_loadu_ps((const float *)row + i));
}

/* The same between float32 and float64, with at least one of them float64. */
AVX2_INLINE bool write_doubles(rc_blend blend, int64_t count, void *out) {
    __m256d weight = _mm256_set1_pd(blend.weight), zero = _mm256_setzero_pd(), nans = zero;
    for (int64_t next = 0; next < count; next += 4) {
        int64_t i = next + 4 <= count ? next : count - 4;
        __m256d values = load_doubles(blend.a, blend.from, i);
        if (blend.weight != 0) {
            __m256d rise = _mm256_sub_pd(load_doubles(blend.b, blend.from, i), values);
            values = _mm256_add_pd(values, _mm256_mul_pd(weight, rise));
        }
        nans = _mm256_or_pd(nans, _mm256_mul_pd(values, zero));
        if (blend.to == RC_FLOAT64)
            _mm256_storeu_pd((double *)out + i, values);
        else
            _mm_storeu_ps((float *)out + i, _mm256_cvtpd_ps(values));
    }
    return _mm256_movemask_pd(_mm256_cmp_pd(nans, nans, _CMP_UNORD_Q)) == 0;
}

static bool is_float32_or_64(rc_dtype dtype) {
    return dtype == RC_FLOAT32 || dtype == RC_FLOAT64;
}

AVX2_INLINE bool write_vectors(const rc_blend *blend, int64_t count, void *out) {
    rc_dtype from = blend->from, to = blend->to;
    if (rc_computes_in_double(from, to))
        return count >= 4 && is_float32_or_64(from) && is_float32_or_64(to) &&
               write_doubles(*blend, count, out);
    if (count < 8)
        return false;
    if (from == RC_FLOAT32 && to == RC_FLOAT32)
        return write_floats(*blend, RC_FLOAT32, RC_FLOAT32, count, out);
    if (from == RC_UINT8 && to == RC_FLOAT32)
        return write_floats(*blend, RC_UINT8, RC_FLOAT32, count, out);
    return write_floats(*blend, from, to, count, out);
}

static AVX2 void write_row(const rc_blend *blend, int64_t count, void *out) {
    if (rc_blend_is_copy(blend) || !write_vectors(blend, count, out))
        rc_row_write_portable(blend, count, out);
}

rc_row_writer *rc_row_writer_avx2(void) {
    /* Not every compiler's __builtin_cpu_supports knows F16C. */
    unsigned eax, ebx, ecx, edx;
    bool f16c = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
    return f16c && __builtin_cpu_supports("avx2") ? write_row : NULL;
}

#else

rc_row_writer *rc_row_writer_avx2(void) {
    return NULL;
}

#endif
