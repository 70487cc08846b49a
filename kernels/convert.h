/* Elements of any rc_dtype to and from float and double. Narrowing rounds once, to nearest even. */
#pragma once

#include "kernels/shared.h"
#include "proto/dtype.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

/* rc_dtype_size() in a program that the compiler can fold, and that costs the device no branch. */
RC_SHARED int rc_element_size(rc_dtype dtype) {
    const unsigned two = 1u << RC_INT16 | 1u << RC_UINT16 | 1u << RC_FLOAT16 | 1u << RC_BFLOAT16;
    const unsigned four = 1u << RC_INT32 | 1u << RC_UINT32 | 1u << RC_FLOAT32;
    const unsigned eight = 1u << RC_INT64 | 1u << RC_UINT64 | 1u << RC_FLOAT64;
    return 1 << (((two | eight) >> dtype & 1) + 2 * ((four | eight) >> dtype & 1));
}

RC_SHARED uint32_t rc_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

RC_SHARED float rc_bits_float(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

RC_SHARED float rc_from_bfloat16(uint16_t bits) {
    return rc_bits_float((uint32_t)bits << 16);
}

RC_SHARED uint16_t rc_to_bfloat16(float value) {
#ifdef __CUDA_ARCH__
    return __bfloat16_as_ushort(__float2bfloat16_rn(value));
#else
    uint32_t bits = rc_float_bits(value);
    if (isnan(value))
        return (uint16_t)(bits >> 16 | 0x40);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
#endif
}

RC_SHARED float rc_from_float16(uint16_t bits) {
#ifdef __CUDA_ARCH__
    return __half2float(__ushort_as_half(bits));
#else
    uint32_t sign = (uint32_t)(bits & 0x8000) << 16, magnitude = bits & 0x7fff;
    if (magnitude < 0x400)
        return rc_bits_float(sign | rc_float_bits((float)magnitude * 0x1p-24f));
    uint32_t rebias = magnitude < 0x7c00 ? 127 - 15 : 255 - 31;
    return rc_bits_float(sign | ((magnitude << 13) + (rebias << 23)));
#endif
}

RC_SHARED uint16_t rc_to_float16(float value) {
#ifdef __CUDA_ARCH__
    return __half_as_ushort(__float2half_rn(value));
#else
    uint32_t sign = rc_float_bits(value) >> 16 & 0x8000;
    float magnitude = fabsf(value);
    if (!(magnitude < 0x1p16f))
        return (uint16_t)(sign | (isnan(value) ? 0x7e00 : 0x7c00));
    /* Floats near 0.5 are spaced like float16's subnormals, so the addition does the rounding. */
    if (magnitude < 0x1p-14f)
        return (uint16_t)(sign | (rc_float_bits(magnitude + 0.5f) - rc_float_bits(0.5f)));
    uint32_t bits = rc_float_bits(magnitude) - ((127u - 15) << 23);
    return (uint16_t)(sign | (bits + 0xfff + (bits >> 13 & 1)) >> 13);
#endif
}

/* Truncates, and sets the last bit if anything was lost. A second rounding, to a half type, then
 * gives what a single one from `value` would. */
RC_SHARED float rc_round_to_odd(double value) {
    float nearest = (float)value;
    if ((double)nearest == value || isnan(value))
        return nearest;
    return rc_bits_float((rc_float_bits(nearest) - (fabs((double)nearest) > fabs(value))) | 1);
}

/* For the types whose every value a float holds. */
RC_SHARED float rc_load_float(const void *row, rc_dtype dtype, int64_t i) {
    switch (dtype) {
    case RC_FLOAT32:
        return ((const float *)row)[i];
    case RC_FLOAT16:
        return rc_from_float16(((const uint16_t *)row)[i]);
    case RC_BFLOAT16:
        return rc_from_bfloat16(((const uint16_t *)row)[i]);
    case RC_INT16:
        return ((const int16_t *)row)[i];
    case RC_UINT16:
        return ((const uint16_t *)row)[i];
    case RC_INT8:
        return ((const int8_t *)row)[i];
    default:
        return ((const uint8_t *)row)[i];
    }
}

RC_SHARED double rc_load_double(const void *row, rc_dtype dtype, int64_t i) {
    switch (dtype) {
    case RC_FLOAT64:
        return ((const double *)row)[i];
    case RC_INT64:
        return (double)((const int64_t *)row)[i];
    case RC_UINT64:
        return (double)((const uint64_t *)row)[i];
    case RC_INT32:
        return ((const int32_t *)row)[i];
    case RC_UINT32:
        return ((const uint32_t *)row)[i];
    default:
        return rc_load_float(row, dtype, i);
    }
}

/* To float32 or a half type. */
RC_SHARED void rc_store_float(void *row, rc_dtype dtype, int64_t i, float value) {
    if (dtype == RC_FLOAT32)
        ((float *)row)[i] = value;
    else
        ((uint16_t *)row)[i] = dtype == RC_FLOAT16 ? rc_to_float16(value) : rc_to_bfloat16(value);
}

/* To any float type. */
RC_SHARED void rc_store_double(void *row, rc_dtype dtype, int64_t i, double value) {
    if (dtype == RC_FLOAT64)
        ((double *)row)[i] = value;
    else
        rc_store_float(row, dtype, i, dtype == RC_FLOAT32 ? (float)value : rc_round_to_odd(value));
}
