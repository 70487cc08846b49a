/* Which elements of a virtual dataset lie where in a source. Call these under the lock. */
#pragma once

#include "daemon/containers/array.h"
#include "daemon/containers/hdf5/library.h"

/* The elements of `part`, in row-major order, are those of `target`. */
typedef struct rc_mapping {
    rc_array source;
    hid_t target, part;
    hid_t type;                 /* the source's, in memory; negative if it is the dataset's own */
    size_t source_row_bytes;    /* in that type */
    int64_t first_row, end_row; /* around `target` */
    int64_t source_row;         /* that of `first_row` if whole rows are taken as they are; or -1 */
} rc_mapping;

/* Gives a mapping's selections the source's extent, and an end where they had none. Returns why
 * they do not fit, or NULL. The axis that grows goes to `axis`, or -1. */
const char *rc_mapping_fit(rc_mapping *mapping, int rank, const hsize_t *extent, int *axis);

/* Sets its rows. `part` has its source's extent, and `target` that of the dataset. */
void rc_mapping_measure(rc_mapping *mapping);

/* The part of a selection in these rows, for a buffer that holds just them. Negative on failure. */
hid_t rc_selection_cut(hid_t space, int64_t first, int64_t end);

/* Its elements in the rows before `row`. */
size_t rc_selection_count(hid_t space, int64_t row);

/* The row of the element that has so many before it. */
int64_t rc_selection_row(hid_t space, size_t element);
