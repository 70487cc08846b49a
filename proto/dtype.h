/* The element types of streams and tensors. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The values travel on the wire and never change. A bool is one byte, 0 or 1. */
typedef enum rc_dtype {
    RC_BOOL = 0,
    RC_INT8 = 1,
    RC_UINT8 = 2,
    RC_INT16 = 3,
    RC_UINT16 = 4,
    RC_INT32 = 5,
    RC_UINT32 = 6,
    RC_INT64 = 7,
    RC_UINT64 = 8,
    RC_FLOAT16 = 9,
    RC_BFLOAT16 = 10,
    RC_FLOAT32 = 11,
    RC_FLOAT64 = 12,
    RC_DTYPE_COUNT
} rc_dtype;

size_t rc_dtype_size(rc_dtype dtype);
const char *rc_dtype_name(rc_dtype dtype); /* NumPy's name */
bool rc_dtype_is_float(rc_dtype dtype);
bool rc_dtype_is_signed(rc_dtype dtype); /* a signed integer */

#ifdef __cplusplus
}
#endif
