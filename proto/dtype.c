#include "proto/dtype.h"

static const struct {
    const char *name;
    size_t size;
    char kind; /* NumPy's letter */
} dtypes[RC_DTYPE_COUNT] = {
    [RC_BOOL] = {"bool", 1, 'b'},         [RC_INT8] = {"int8", 1, 'i'},
    [RC_UINT8] = {"uint8", 1, 'u'},       [RC_INT16] = {"int16", 2, 'i'},
    [RC_UINT16] = {"uint16", 2, 'u'},     [RC_INT32] = {"int32", 4, 'i'},
    [RC_UINT32] = {"uint32", 4, 'u'},     [RC_INT64] = {"int64", 8, 'i'},
    [RC_UINT64] = {"uint64", 8, 'u'},     [RC_FLOAT16] = {"float16", 2, 'f'},
    [RC_BFLOAT16] = {"bfloat16", 2, 'f'}, [RC_FLOAT32] = {"float32", 4, 'f'},
    [RC_FLOAT64] = {"float64", 8, 'f'},
};

size_t rc_dtype_size(rc_dtype dtype) {
    return dtypes[dtype].size;
}

const char *rc_dtype_name(rc_dtype dtype) {
    return dtypes[dtype].name;
}

bool rc_dtype_is_float(rc_dtype dtype) {
    return dtypes[dtype].kind == 'f';
}

bool rc_dtype_is_signed(rc_dtype dtype) {
    return dtypes[dtype].kind == 'i';
}
