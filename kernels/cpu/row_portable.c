#include "kernels/cpu/row.h"

/* These two have no branch in their loop, so the compiler vectorises them for any processor. They
 * return whether every result was finite, and so right. */
static bool lerp_floats(const float *a, const float *b, float weight, int64_t count,
                        float *restrict out) {
    int finite = 1;
    for (int64_t i = 0; i < count; i++) {
        out[i] = rc_lerp_finite_float(a[i], b[i], weight);
        finite &= fabsf(out[i]) < INFINITY;
    }
    return finite;
}

static bool lerp_doubles(const double *a, const double *b, double weight, int64_t count,
                         float *restrict out) {
    int finite = 1;
    for (int64_t i = 0; i < count; i++) {
        out[i] = (float)rc_lerp_finite_double(a[i], b[i], weight);
        finite &= fabsf(out[i]) < INFINITY;
    }
    return finite;
}

void rc_row_write_portable(const rc_blend *blend, int64_t count, void *out) {
    if (rc_blend_is_copy(blend)) {
        memcpy(out, blend->a, (size_t)count * rc_element_size(blend->to));
        return;
    }
    if (blend->weight != 0 && blend->to == RC_FLOAT32) {
        if (blend->from == RC_FLOAT32 &&
            lerp_floats(blend->a, blend->b, (float)blend->weight, count, out))
            return;
        if (blend->from == RC_FLOAT64 &&
            lerp_doubles(blend->a, blend->b, blend->weight, count, out))
            return;
    }
    rc_blend local = *blend; /* `out` cannot alias a local, so its fields stay in registers */
    for (int64_t i = 0; i < count; i++)
        rc_blend_element(&local, i, out, i);
}
