/* What the kernels should give, in float64 and wider. It shares no code with them. */
#pragma once

#include "proto/dtype.h"

#include <stdint.h>

uint64_t bits_at(const void *elements, rc_dtype dtype, size_t i);
double decode(rc_dtype dtype, uint64_t bits);
uint64_t encode(rc_dtype dtype, double value); /* to a float type, rounding to nearest even */

/* Whether `got` is right for `a` and `b` blended at `weight`: exactly so at weight 0, and otherwise
 * within the rounding of `to` plus a millionth of the larger end. */
bool is_blend(rc_dtype to, uint64_t got, rc_dtype from, uint64_t a, uint64_t b, double weight);

/* Equal bits, or both NaN. */
bool is_same(rc_dtype dtype, uint64_t left, uint64_t right);
