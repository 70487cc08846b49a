/* The interpolation, written once for the dense call and the gather on both back ends. */
#pragma once

#include "kernels/convert.h"

/* What one row of output is made from. */
typedef struct rc_blend {
    const void *a;
    const void *b; /* never read at weight 0 */
    double weight; /* of `b` */
    rc_dtype from; /* of `a` and `b` */
    rc_dtype to;   /* a float type, or else `from` at weight 0 */
} rc_blend;

/* Writes the first `count` elements of `blend` to `out`, which overlaps neither of its rows. */
typedef void rc_row_writer(const rc_blend *blend, int64_t count, void *out);

RC_SHARED bool rc_computes_in_double(rc_dtype from, rc_dtype to) {
    return to == RC_FLOAT64 || (rc_element_size(from) >= 4 && from != RC_FLOAT32);
}

/* Whether the row goes through bit for bit. */
RC_SHARED bool rc_blend_is_copy(const rc_blend *blend) {
    return blend->weight == 0 && blend->from == blend->to;
}

/* Right wherever it is finite. Vector code runs this, and redoes the rest with rc_lerp_float. */
RC_SHARED float rc_lerp_finite_float(float a, float b, float weight) {
    return a + weight * (b - a);
}

RC_SHARED double rc_lerp_finite_double(double a, double b, double weight) {
    return a + weight * (b - a);
}

/* For a weight other than 0. As in numpy.interp, an infinity beside a finite value or beside itself
 * stays, which is what a + b does. Finite ends give a finite result even if b - a overflows. */
RC_SHARED float rc_lerp_float(float a, float b, float weight) {
    float result = rc_lerp_finite_float(a, b, weight);
    if (isfinite(result) || isnan(weight))
        return result;
    return isfinite(a) && isfinite(b) ? (1 - weight) * a + weight * b : a + b;
}

RC_SHARED double rc_lerp_double(double a, double b, double weight) {
    double result = rc_lerp_finite_double(a, b, weight);
    if (isfinite(result) || isnan(weight))
        return result;
    return isfinite(a) && isfinite(b) ? (1 - weight) * a + weight * b : a + b;
}

/* Element `i` of a blend that is no copy. */
RC_SHARED float rc_blend_float(const rc_blend *blend, int64_t i) {
    float a = rc_load_float(blend->a, blend->from, i);
    if (blend->weight == 0)
        return a;
    return rc_lerp_float(a, rc_load_float(blend->b, blend->from, i), (float)blend->weight);
}

RC_SHARED double rc_blend_double(const rc_blend *blend, int64_t i) {
    double a = rc_load_double(blend->a, blend->from, i);
    if (blend->weight == 0)
        return a;
    return rc_lerp_double(a, rc_load_double(blend->b, blend->from, i), blend->weight);
}

/* Writes element `i` of a blend that is no copy to `out[place]`. */
RC_SHARED void rc_blend_element(const rc_blend *blend, int64_t i, void *out, int64_t place) {
    if (rc_computes_in_double(blend->from, blend->to))
        rc_store_double(out, blend->to, place, rc_blend_double(blend, i));
    else
        rc_store_float(out, blend->to, place, rc_blend_float(blend, i));
}

/* The same for any blend. Where `a` is NULL it writes zero. */
RC_SHARED void rc_blend_write(const rc_blend *blend, int64_t i, void *out, int64_t place) {
    int size = rc_element_size(blend->to);
    if (blend->a && !rc_blend_is_copy(blend))
        rc_blend_element(blend, i, out, place);
    else if (size == 8)
        ((uint64_t *)out)[place] = blend->a ? ((const uint64_t *)blend->a)[i] : 0;
    else if (size == 4)
        ((uint32_t *)out)[place] = blend->a ? ((const uint32_t *)blend->a)[i] : 0;
    else if (size == 2)
        ((uint16_t *)out)[place] = blend->a ? ((const uint16_t *)blend->a)[i] : 0;
    else
        ((uint8_t *)out)[place] = blend->a ? ((const uint8_t *)blend->a)[i] : 0;
}
