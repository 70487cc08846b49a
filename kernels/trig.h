/* Sine, cosine and arctangent from their series, within 1e-15. The host's and CUDA's own differ in
 * their last bits; these use only operations that IEEE 754 rounds alike everywhere. */
#pragma once

#include "kernels/shared.h"

#include <math.h>
#include <stdbool.h>

#define RC_PI 3.14159265358979323846

/* For the loop that follows. Unrolling folds a series' terms, and keeps arrays in registers. */
#if defined(__CUDA_ARCH__)
#define RC_UNROLL _Pragma("unroll")
#define RC_KEEP_LOOP _Pragma("unroll 1")
#elif defined(__CUDACC__)
#define RC_UNROLL
#define RC_KEEP_LOOP
#else
#define RC_UNROLL _Pragma("GCC unroll 16")
#define RC_KEEP_LOOP _Pragma("GCC unroll 1")
#endif

typedef struct rc_sincos {
    double sin, cos;
} rc_sincos;

/* rint(), which is a call on processors without SSE4.1. Adding 2^52 rounds the fraction away. */
RC_SHARED double rc_nearest_whole(double x) {
    return fabs(x) < 0x1p52 ? copysign(fabs(x) + 0x1p52 - 0x1p52, x) : x;
}

/* `angle` plus the whole turns that bring it nearest to 0. */
RC_SHARED double rc_wrap(double angle, double turn) {
    return angle - turn * rc_nearest_whole(angle / turn);
}

/* For |x| up to pi / 4. */
RC_SHARED rc_sincos rc_sincos_small(double x) {
    double square = x * x;
    rc_sincos sum = {1, 1};
    RC_UNROLL
    for (int n = 16; n > 0; n -= 2) {
        sum.sin = 1 - square * (1.0 / (n * (n + 1))) * sum.sin;
        sum.cos = 1 - square * (1.0 / (n * (n - 1))) * sum.cos;
    }
    sum.sin *= x;
    return sum;
}

RC_SHARED rc_sincos rc_sincos_of(double x) {
    /* A quarter turn in two parts, the first so short that its multiples are exact. */
    const double head = 0x1.921fb544p0, tail = 0x1.0b4611a626331p-34;
    double quarters = rc_nearest_whole(x * (2 / RC_PI));
    rc_sincos small = rc_sincos_small(x - quarters * head - quarters * tail);
    double quadrant = rc_wrap(quarters, 4);
    bool odd = fabs(quadrant) == 1;
    double sign = quadrant == 0 || quadrant == 1 ? 1 : -1;
    rc_sincos result = {sign * (odd ? small.cos : small.sin),
                        sign * (odd ? -small.sin : small.cos)};
    return result;
}

/* For |x| up to tan(pi / 8). Two sums halve the chain of dependent steps. */
RC_SHARED double rc_atan_small(double x) {
    double square = x * x, fourth = square * square, added = 0, taken = 0;
    RC_UNROLL
    for (int n = 37; n > 0; n -= 4) {
        added = added * fourth + 1.0 / n;
        taken = taken * fourth + 1.0 / (n + 2);
    }
    return x * (added - square * taken);
}

RC_SHARED double rc_atan2(double y, double x) {
    bool steep = fabs(y) > fabs(x);
    double rise = fabs(steep ? x : y), run = fabs(steep ? y : x);
    bool wide = rise > 0.4142 * run;
    double slope = wide ? (rise - run) / (rise + run) : rise == 0 && run == 0 ? 0 : rise / run;
    double angle = (wide ? RC_PI / 4 : 0) + rc_atan_small(slope);
    angle = steep ? RC_PI / 2 - angle : angle;
    return copysign(x < 0 ? RC_PI - angle : angle, y);
}
