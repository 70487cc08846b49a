/* kernels/blend.h for several elements that travel in one load or store. */
#pragma once

#include "kernels/blend.h"

#include <type_traits>

/* The type that moves `Bytes` bytes in one instruction. */
template <int Bytes>
using Bits = std::conditional_t<
    Bytes == 16, uint4,
    std::conditional_t<Bytes == 8, uint2,
                       std::conditional_t<Bytes == 4, uint32_t,
                                          std::conditional_t<Bytes == 2, uint16_t, uint8_t>>>>;

/* How the types that have vector code are stored. */
template <rc_dtype Dtype>
using Element = std::conditional_t<
    Dtype == RC_FLOAT64, double,
    std::conditional_t<Dtype == RC_FLOAT32, float,
                       std::conditional_t<Dtype == RC_UINT8, uint8_t, uint16_t>>>;

template <rc_dtype Dtype, int Count> using Vector = Bits<sizeof(Element<Dtype>) * Count>;

template <rc_dtype From, int Count>
__device__ __forceinline__ void unpack(Vector<From, Count> vector, float (&values)[Count]) {
    if constexpr (From == RC_BFLOAT16 && Count > 1) {
        /* One instruction an element; the compiler would spend two on every other one. */
        uint32_t pairs[Count / 2];
        memcpy(pairs, &vector, sizeof vector);
#pragma unroll
        for (int i = 0; i < Count; i++)
            values[i] = rc_bits_float(i % 2 ? pairs[i / 2] & 0xffff0000 : pairs[i / 2] << 16);
    } else {
        Element<From> elements[Count];
        memcpy(elements, &vector, sizeof vector);
#pragma unroll
        for (int i = 0; i < Count; i++)
            values[i] = rc_load_float(elements, From, i);
    }
}

template <rc_dtype To, int Count>
__device__ __forceinline__ Vector<To, Count> pack(const float (&values)[Count]) {
    Vector<To, Count> vector;
    if constexpr (To == RC_FLOAT32 || Count == 1) {
        Element<To> elements[Count];
#pragma unroll
        for (int i = 0; i < Count; i++)
            rc_store_float(elements, To, i, values[i]);
        memcpy(&vector, elements, sizeof vector);
    } else {
        /* One instruction rounds a pair, as rc_store_float() rounds each. */
        std::conditional_t<To == RC_FLOAT16, __half2_raw, __nv_bfloat162_raw> pairs[Count / 2];
#pragma unroll
        for (int i = 0; i < Count / 2; i++) {
            if constexpr (To == RC_FLOAT16)
                pairs[i] = __floats2half2_rn(values[2 * i], values[2 * i + 1]);
            else
                pairs[i] = __floats2bfloat162_rn(values[2 * i], values[2 * i + 1]);
        }
        memcpy(&vector, pairs, sizeof vector);
    }
    return vector;
}

/* Weight 0 without a branch: the caller passes row `a` twice, and this weight. Then a + HOLD * (a -
 * a) adds -0.0, which changes no finite value, not even -0.0. */
constexpr float HOLD = -0.0f;

/* For types that compute in float32. `check` starts as 0, and turns NaN if a result is not finite;
 * blend_non_finite() must then do that vector again. */
template <rc_dtype From, rc_dtype To, int Count>
__device__ __forceinline__ Vector<To, Count>
blend_finite(Vector<From, Count> a, Vector<From, Count> b, float weight, float &check) {
    float values[Count], after[Count];
    unpack<From>(a, values);
    unpack<From>(b, after);
#pragma unroll
    for (int i = 0; i < Count; i++) {
        values[i] = rc_lerp_finite_float(values[i], after[i], weight);
        check = __fmaf_rn(values[i], 0, check);
    }
    return pack<To>(values);
}

/* Out of line, so that the rare case takes neither registers nor cache from the loop. */
template <rc_dtype From, rc_dtype To, int Count>
static __device__ __noinline__ Vector<To, Count>
blend_non_finite(Vector<From, Count> a, Vector<From, Count> b, float weight) {
    bool holds = rc_float_bits(weight) == rc_float_bits(HOLD);
    if constexpr (From == To) {
        if (holds)
            return a;
    }
    float values[Count], after[Count];
    unpack<From>(a, values);
    unpack<From>(b, after);
#pragma unroll
    for (int i = 0; i < Count; i++)
        values[i] = holds ? values[i] : rc_lerp_float(values[i], after[i], weight);
    return pack<To>(values);
}
