/* What the AVX2 loops share. For x86-64 only. */
#pragma once

#include "kernels/convert.h"

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,f16c")))
#define AVX2_INLINE static inline __attribute__((always_inline)) AVX2

/* rc_to_bfloat16() of finite values, each in 32 bits. */
AVX2_INLINE __m256i to_wide_bfloat16(__m256 values) {
    __m256i bits = _mm256_castps_si256(values);
    __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
    bits = _mm256_add_epi32(bits, _mm256_add_epi32(odd, _mm256_set1_epi32(0x7fff)));
    return _mm256_srli_epi32(bits, 16);
}

AVX2_INLINE __m128i to_bfloat16(__m256 values) {
    __m256i bits = to_wide_bfloat16(values);
    return _mm_packus_epi32(_mm256_castsi256_si128(bits), _mm256_extracti128_si256(bits, 1));
}

AVX2_INLINE void store_floats(void *row, rc_dtype dtype, int64_t i, __m256 values) {
    void *at = (char *)row + i * rc_element_size(dtype);
    if (dtype == RC_FLOAT32)
        _mm256_storeu_ps(at, values);
    else if (dtype == RC_FLOAT16)
        _mm_storeu_si128(at, _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
    else
        _mm_storeu_si128(at, to_bfloat16(values));
}
