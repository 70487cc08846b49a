#include "tests/kernels/reference.h"

#include <math.h>
#include <string.h>

typedef struct format {
    int fraction_bits, bias;
} format;

static format format_of(rc_dtype dtype) {
    switch (dtype) {
    case RC_FLOAT16:
        return (format){10, 15};
    case RC_BFLOAT16:
        return (format){7, 127};
    case RC_FLOAT32:
        return (format){23, 127};
    default:
        return (format){52, 1023};
    }
}

static uint64_t sign_bit(rc_dtype dtype) {
    return (uint64_t)1 << (8 * rc_dtype_size(dtype) - 1);
}

/* The exponent of a finite value, which stops falling at the subnormals. */
static int exponent_in(format program, double value) {
    return value == 0 || ilogb(value) < 1 - program.bias ? 1 - program.bias : ilogb(value);
}

uint64_t bits_at(const void *elements, rc_dtype dtype, size_t i) {
    uint64_t bits = 0;
    memcpy(&bits, (const char *)elements + i * rc_dtype_size(dtype), rc_dtype_size(dtype));
    return bits;
}

double decode(rc_dtype dtype, uint64_t bits) {
    uint64_t sign = sign_bit(dtype);
    if (!rc_dtype_is_float(dtype))
        return rc_dtype_is_signed(dtype) && (bits & sign) ? -(double)(sign - (bits ^ sign))
                                                          : (double)bits;
    format program = format_of(dtype);
    uint64_t one = (uint64_t)1 << program.fraction_bits, fraction = bits & (one - 1);
    int field = (int)((bits & ~sign) >> program.fraction_bits);
    double magnitude = fraction ? NAN : INFINITY;
    if (field <= 2 * program.bias)
        magnitude = ldexp((double)(field ? one + fraction : fraction),
                          (field ? field : 1) - program.bias - program.fraction_bits);
    return bits & sign ? -magnitude : magnitude;
}

uint64_t encode(rc_dtype dtype, double value) {
    format program = format_of(dtype);
    uint64_t sign = signbit(value) ? sign_bit(dtype) : 0;
    uint64_t infinity = (uint64_t)(2 * program.bias + 1) << program.fraction_bits;
    if (!isfinite(value))
        return sign | infinity | (isnan(value) ? (uint64_t)1 << (program.fraction_bits - 1) : 0);
    int exponent = exponent_in(program, value);
    uint64_t steps = (uint64_t)rint(ldexp(fabs(value), program.fraction_bits - exponent));
    uint64_t bits = ((uint64_t)(exponent + program.bias - 1) << program.fraction_bits) + steps;
    return sign | (bits < infinity ? bits : infinity);
}

bool is_same(rc_dtype dtype, uint64_t left, uint64_t right) {
    return left == right || (isnan(decode(dtype, left)) && isnan(decode(dtype, right)));
}

bool is_blend(rc_dtype to, uint64_t got, rc_dtype from, uint64_t a, uint64_t b, double weight) {
    if (weight == 0)
        return from == to ? got == a : is_same(to, got, encode(to, decode(from, a)));
    /* A weighted mean treats infinities as numpy.interp does, and cannot overflow. */
    double before = decode(from, a), after = decode(from, b);
    double want = (1 - weight) * before + weight * after;
    if (!isfinite(want))
        return is_same(to, got, encode(to, want));
    /* Arithmetic may be off by `slack`; rounding the two bounds allows for the output's type. */
    double slack = fmax(fabs(before), fabs(after)) * (to == RC_FLOAT64 ? 1e-14 : 1e-6) +
                   (to == RC_FLOAT64 ? 0x1p-1073 : 0x1p-148);
    double value = decode(to, got);
    return value >= decode(to, encode(to, want - slack)) &&
           value <= decode(to, encode(to, want + slack));
}
