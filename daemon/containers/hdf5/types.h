/* HDF5's types in our terms. Private to this module; the caller is inside the library. */
#pragma once

#include "daemon/containers/array.h"
#include "daemon/containers/hdf5/library.h"

/* A number, or an array of them as further axes of `row`. Returns false for any other type. */
bool rc_type_numbers(hid_t type, rc_row_type *row);

/* Whether a value points outside itself, in any member: variable lengths, or references. */
bool rc_type_is_variable(hid_t type);

/* The stored type with its numbers as the host has them, and a table's members where they were.
 * Unless `variable`, a table's variable members are left out. The caller closes it. */
hid_t rc_type_in_memory(hid_t stored, bool variable);

/* Appends a table's numeric members, naming those of a nested table "outer/inner". */
bool rc_type_fields(hid_t table, rc_arena *arena, rc_fields *fields, rc_error *error);
