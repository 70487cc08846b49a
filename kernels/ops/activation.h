/* The ops' functions of one number, for both back ends. None has a branch or calls a library, so
 * loops over them vectorise. All pass NaN on. */
#pragma once

#include "kernels/convert.h"
#include "kernels/ops/job.h"

#define RC_LOG2_E 1.44269504f

/* Fused on the GPU. On the host it is not, so that every processor gives the same bits. */
RC_SHARED float rc_multiply_add(float a, float b, float c) {
#ifdef __CUDA_ARCH__
    return fmaf(a, b, c);
#else
    return a * b + c;
#endif
}

/* Within 2 units in the last place. Results too small to be normal floats are zero. */
RC_SHARED float rc_exp2(float x) {
#ifdef __CUDA_ARCH__
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#else
    /* The addition rounds x to a whole number, and leaves its biased exponent in the low bits. */
    const float shift = 0x1.8p23f + 127;
    x = x < -127 ? -127 : x;
    x = x > 128 ? 128 : x;
    float shifted = x + shift, rest = x - (shifted - shift);
    float sum = 0.000153533823f * rest + 0.00133988867f;
    sum = sum * rest + 0.00961843692f;
    sum = sum * rest + 0.0555033237f;
    sum = sum * rest + 0.240226477f;
    sum = sum * rest + 0.693147182f;
    return (sum * rest + 1) * rc_bits_float(rc_float_bits(shifted) << 23);
#endif
}

RC_SHARED float rc_relu(float x) {
#ifdef __CUDA_ARCH__
    asm("max.NaN.f32 %0, %0, 0f00000000;" : "+f"(x));
    return x;
#else
    return x < 0 ? 0 : x;
#endif
}

RC_SHARED float rc_silu(float x) {
    float divisor = 1 + rc_exp2(-RC_LOG2_E * x);
#ifdef __CUDA_ARCH__
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(divisor));
    return x * divisor;
#else
    return x / divisor;
#endif
}

/* x P(x) is relu(x) - |x| P(-|x|), for the normal distribution P. The polynomial is a minimax fit
 * of log2 P(-|x|), which adds at most 1e-7 to the result's error, at a third of the cost of erf. */
RC_SHARED float rc_gelu(float x) {
    float size = fabsf(x) < 16 ? fabsf(x) : 16;
    float sum = rc_multiply_add(-7.49423236e-07f, size, 1.32443711e-05f);
    sum = rc_multiply_add(sum, size, -5.79340376e-05f);
    sum = rc_multiply_add(sum, size, -0.000451114349f);
    sum = rc_multiply_add(sum, size, 0.0074692308f);
    sum = rc_multiply_add(sum, size, -0.0527638085f);
    sum = rc_multiply_add(sum, size, -0.459128797f);
    sum = rc_multiply_add(sum, size, -1.15111268f);
    sum = rc_multiply_add(sum, size, -1);
    return rc_multiply_add(-size, rc_exp2(sum), rc_relu(x));
}

/* The same with a shorter fit, within 4e-6. */
RC_SHARED float rc_gelu_for_halves(float x) {
    float size = fabsf(x) < 16 ? fabsf(x) : 16;
    float sum = rc_multiply_add(-0.000410496286f, size, 0.00672326144f);
    sum = rc_multiply_add(sum, size, -0.0512401909f);
    sum = rc_multiply_add(sum, size, -0.46019426f);
    sum = rc_multiply_add(sum, size, -1.15090299f);
    sum = rc_multiply_add(sum, size, -1);
    return rc_multiply_add(-size, rc_exp2(sum), rc_relu(x));
}

/* What a softmax subtracts from a row whose largest value is `peak`, and what it then multiplies
 * by. Together they turn a row that is all -inf into zeros. */
RC_SHARED float rc_softmax_shift(float peak) {
    return peak == -INFINITY ? 0 : peak;
}

RC_SHARED float rc_softmax_factor(float sum) {
    return sum == 0 ? 0 : 1 / sum;
}
