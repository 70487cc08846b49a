#include "daemon/containers/hdf5/types.h"

/* NOLINTBEGIN(misc-no-recursion): types nest, as deep as the library has already gone. */

static bool is_bool(hid_t type) {
    int8_t no = -1, yes = -1;
    return H5Tget_size(type) == 1 && H5Tget_nmembers(type) == 2 &&
           H5Tget_member_value(type, 0, &no) >= 0 && H5Tget_member_value(type, 1, &yes) >= 0 &&
           no == 0 && yes == 1;
}

static bool integer_dtype(hid_t type, rc_dtype *dtype) {
    bool is_signed = H5Tget_class(type) != H5T_BITFIELD && H5Tget_sign(type) != H5T_SGN_NONE;
    for (rc_dtype each = RC_INT8; each <= RC_UINT64; each++)
        if (rc_dtype_size(each) == H5Tget_size(type) && rc_dtype_is_signed(each) == is_signed) {
            *dtype = each;
            return true;
        }
    return false;
}

static bool float_dtype(hid_t type, rc_dtype *dtype) {
    static const size_t exponent_bits[] = {
        [RC_FLOAT16] = 5, [RC_BFLOAT16] = 8, [RC_FLOAT32] = 8, [RC_FLOAT64] = 11};
    size_t exponent = 0;
    H5Tget_fields(type, NULL, NULL, &exponent, NULL, NULL);
    for (rc_dtype each = RC_FLOAT16; each <= RC_FLOAT64; each++)
        if (rc_dtype_size(each) == H5Tget_size(type) && exponent_bits[each] == exponent &&
            H5Tget_precision(type) == 8 * rc_dtype_size(each)) {
            *dtype = each;
            return true;
        }
    return false;
}

static bool number_dtype(hid_t type, rc_dtype *dtype) {
    H5T_class_t class = H5Tget_class(type);
    *dtype = RC_BOOL;
    if (class == H5T_FLOAT)
        return float_dtype(type, dtype);
    /* HDF5 would read it into fewer bytes than it has. */
    if (class == H5T_ENUM && H5Tget_size(type) > 1 &&
        H5Tget_precision(type) <= 4 * H5Tget_size(type))
        return false;
    return (class == H5T_ENUM && is_bool(type)) ||
           ((class == H5T_ENUM || class == H5T_INTEGER || class == H5T_BITFIELD) &&
            integer_dtype(type, dtype));
}

bool rc_type_numbers(hid_t type, rc_row_type *row) {
    if (H5Tget_class(type) != H5T_ARRAY)
        return number_dtype(type, &row->dtype) && rc_row_bytes(row) <= INT32_MAX;
    hsize_t extent[H5S_MAX_RANK];
    int rank = H5Tget_array_dims2(type, extent);
    bool ok = rank > 0;
    for (int axis = 0; ok && axis < rank; axis++)
        ok = !rc_row_add_axis(row, extent[axis]);
    hid_t element = H5Tget_super(type);
    ok = ok && rc_type_numbers(element, row);
    rc_hdf5_close(element);
    return ok;
}

bool rc_type_is_variable(hid_t type) {
    H5T_class_t class = H5Tget_class(type);
    bool variable = class == H5T_VLEN || class == H5T_REFERENCE ||
                    (class == H5T_STRING && H5Tis_variable_str(type) > 0);
    int members = class == H5T_COMPOUND ? H5Tget_nmembers(type) : class == H5T_ARRAY;
    for (int i = 0; i < members && !variable; i++) {
        hid_t member = class == H5T_ARRAY ? H5Tget_super(type) : H5Tget_member_type(type, i);
        variable = rc_type_is_variable(member);
        rc_hdf5_close(member);
    }
    return variable;
}

static hid_t table_in_memory(hid_t stored, bool variable) {
    hid_t table = H5Tcreate(H5T_COMPOUND, H5Tget_size(stored));
    for (int i = 0; table >= 0 && i < H5Tget_nmembers(stored); i++) {
        hid_t member = H5Tget_member_type(stored, i), own = rc_type_in_memory(member, variable);
        char *name = H5Tget_member_name(stored, i);
        bool left_out = (!variable && rc_type_is_variable(own)) ||
                        (H5Tget_class(own) == H5T_COMPOUND && H5Tget_nmembers(own) == 0);
        if (!left_out && H5Tinsert(table, name, H5Tget_member_offset(stored, i), own) < 0) {
            rc_hdf5_close(table);
            table = H5I_INVALID_HID;
        }
        H5free_memory(name);
        rc_hdf5_close(own, member);
    }
    return table;
}

hid_t rc_type_in_memory(hid_t stored, bool variable) {
    H5T_class_t class = H5Tget_class(stored);
    rc_dtype dtype;
    if (class == H5T_COMPOUND)
        return table_in_memory(stored, variable);
    if (class == H5T_ARRAY) {
        hsize_t extent[H5S_MAX_RANK];
        int rank = H5Tget_array_dims2(stored, extent);
        hid_t element = H5Tget_super(stored), own = rc_type_in_memory(element, variable);
        hid_t array = H5Tarray_create2(own, (unsigned)rank, extent);
        rc_hdf5_close(own, element);
        return array;
    }
    if (!number_dtype(stored, &dtype) ||
        (H5Tget_size(stored) == 1 && H5Tget_precision(stored) == 8))
        return H5Tcopy(stored);
    if (class == H5T_ENUM)
        return H5Tget_native_type(stored, H5T_DIR_ASCEND);
    /* HDF5 has no native half types, and its native type for an n-bit integer may be narrower. */
    hid_t type = H5Tcopy(stored);
    if (class != H5T_FLOAT) {
        H5Tset_offset(type, 0);
        H5Tset_precision(type, 8 * H5Tget_size(stored));
    }
    H5Tset_order(type, H5T_ORDER_LE);
    return type;
}

static bool add_members(hid_t table, const rc_field *outer, rc_arena *arena, rc_fields *fields) {
    bool ok = true;
    for (int i = 0; ok && i < H5Tget_nmembers(table); i++) {
        hid_t member = H5Tget_member_type(table, i);
        char *name = H5Tget_member_name(table, i);
        rc_field field = {rc_arena_format(arena, "%s%s%s", outer->name, *outer->name ? "/" : "",
                                          name ? name : ""),
                          outer->offset + (int32_t)H5Tget_member_offset(table, i),
                          {.elements = 1}};
        ok = name && field.name;
        if (ok && H5Tget_class(member) == H5T_COMPOUND) {
            ok = add_members(member, &field, arena, fields);
        } else if (ok && rc_type_numbers(member, &field.row)) {
            ok = (fields->list = rc_arena_grow(arena, fields->list, fields->count, sizeof field));
            if (ok)
                fields->list[fields->count++] = field;
        }
        H5free_memory(name);
        rc_hdf5_close(member);
    }
    return ok;
}

/* NOLINTEND(misc-no-recursion) */

bool rc_type_fields(hid_t table, rc_arena *arena, rc_fields *fields, rc_error *error) {
    return add_members(table, &(rc_field){.name = ""}, arena, fields) || rc_fail_memory(error);
}
