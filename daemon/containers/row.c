#include "daemon/containers/row.h"

#include "kernels/convert.h"

#include <float.h>

_Static_assert(LDBL_MANT_DIG >= 64, "long double must hold any 64-bit stamp");

const char *rc_row_add_axis(rc_row_type *row, uint64_t length) {
    if (row->rank == RC_MAX_ROW_RANK)
        return "has rows of more than 8 axes";
    if (length == 0 || length > INT32_MAX / rc_row_bytes(row))
        return length ? "has rows of 2 GiB or more" : "has empty rows";
    row->shape[row->rank++] = (int64_t)length;
    row->elements *= (int64_t)length;
    return NULL;
}

bool rc_row_same_shape(const rc_row_type *a, const rc_row_type *b) {
    return a->rank == b->rank && memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) == 0;
}

bool rc_row_is_image(const rc_row_type *row) {
    return row->dtype == RC_UINT8 && row->rank == 3 &&
           (row->shape[2] == 1 || row->shape[2] == 3 || row->shape[2] == 4);
}

void rc_rows_settle_bools(const rc_row_type *row, int32_t count, void *rows) {
    uint8_t *bytes = rows;
    for (int64_t i = 0, end = row->dtype == RC_BOOL ? count * row->elements : 0; i < end; i++)
        bytes[i] = bytes[i] != 0;
}

/* Through a copy, since a packed table aligns nothing. */
long double rc_element_at(const void *elements, rc_dtype dtype, size_t index) {
    size_t size = rc_dtype_size(dtype);
    const char *place = (const char *)elements + index * size;
    union {
        int64_t i64;
        uint64_t u64;
        int32_t i32;
        uint32_t u32;
        int16_t i16;
        uint16_t u16;
        float f32;
        double f64;
    } value = {0};
    memcpy(&value, place, size);
    return dtype == RC_INT64    ? (long double)value.i64
           : dtype == RC_UINT64 ? (long double)value.u64
           : dtype == RC_BOOL   ? value.u64 != 0
                                : rc_load_double(&value, dtype, 0);
}

long double rc_dtype_resolution(rc_dtype dtype, long double magnitude) {
    static const int fraction_bits[RC_DTYPE_COUNT] = {
        [RC_FLOAT16] = 10, [RC_BFLOAT16] = 7, [RC_FLOAT32] = 23, [RC_FLOAT64] = 52};
    int bits = fraction_bits[dtype];
    return bits && magnitude != 0 ? ldexpl(1, ilogbl(magnitude) - bits) : 0;
}

bool rc_element_set(void *elements, rc_dtype dtype, size_t index, long double value) {
    size_t size = rc_dtype_size(dtype);
    union {
        uint64_t u64;
        uint16_t u16;
        float f32;
        double f64;
    } bits = {0};
    if (rc_dtype_is_float(dtype)) {
        rc_store_double(&bits, dtype, 0, (double)value);
    } else {
        bool is_signed = rc_dtype_is_signed(dtype);
        long double end = ldexpl(1, 8 * (int)size - is_signed);
        value = roundl(value);
        if (!(value < end && value >= (is_signed ? -end : 0)))
            return false;
        bits.u64 = is_signed ? (uint64_t)(int64_t)value : (uint64_t)value;
    }
    memcpy((char *)elements + index * size, &bits, size);
    return true;
}

int32_t rc_rows_run(rc_rows rows, int32_t index) {
    if (!rows.list)
        return rows.count - index;
    int32_t length = 1;
    while (index + length < rows.count && rows.list[index + length] == rows.list[index] + length)
        length++;
    return length;
}

void rc_rows_copy(const void *all, size_t row_bytes, rc_rows rows, void *out) {
    for (int32_t done = 0, length; done < rows.count; done += length) {
        length = rc_rows_run(rows, done);
        memcpy((char *)out + done * row_bytes,
               (const char *)all + rc_rows_at(rows, done) * row_bytes, length * row_bytes);
    }
}
