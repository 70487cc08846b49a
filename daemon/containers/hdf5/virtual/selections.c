#include "daemon/containers/hdf5/virtual/selections.h"

#include <string.h>

typedef struct hyperslab {
    hsize_t start[H5S_MAX_RANK], stride[H5S_MAX_RANK], count[H5S_MAX_RANK], block[H5S_MAX_RANK];
    int axis; /* along which it has no end, or -1 */
} hyperslab;

static hyperslab hyperslab_of(hid_t space) {
    hyperslab p = {.axis = -1};
    if (H5Sget_select_type(space) == H5S_SEL_HYPERSLABS && H5Sis_regular_hyperslab(space) > 0 &&
        H5Sget_regular_hyperslab(space, p.start, p.stride, p.count, p.block) >= 0)
        for (int axis = H5Sget_simple_extent_ndims(space); axis-- > 0;)
            if (p.count[axis] == H5S_UNLIMITED || p.block[axis] == H5S_UNLIMITED)
                p.axis = axis;
    if (p.axis >= 0 && (p.block[p.axis] == H5S_UNLIMITED || p.stride[p.axis] == 0))
        p.stride[p.axis] = p.block[p.axis] = 1;
    return p;
}

static hsize_t slices_within(const hyperslab *p, hsize_t extent) {
    hsize_t start = p->start[p->axis], stride = p->stride[p->axis], block = p->block[p->axis];
    hsize_t span = extent > start ? extent - start : 0;
    return span / stride * block + (span % stride < block ? span % stride : block);
}

static bool select_slices(hid_t space, hyperslab p, hsize_t slices) {
    int axis = p.axis;
    if (p.block[axis] == 0)
        return false;
    p.count[axis] = slices / p.block[axis];
    bool ok = H5Sselect_hyperslab(space, H5S_SELECT_SET, p.start, p.stride, p.count, p.block) >= 0;
    p.start[axis] += p.count[axis] * p.stride[axis];
    p.count[axis] = 1;
    p.block[axis] = slices % p.block[axis];
    return ok &&
           H5Sselect_hyperslab(space, H5S_SELECT_OR, p.start, p.stride, p.count, p.block) >= 0;
}

const char *rc_mapping_fit(rc_mapping *mapping, int rank, const hsize_t *extent, int *axis) {
    static const char unlike[] = "has another shape than the one that was mapped";
    hyperslab target = hyperslab_of(mapping->target), part = hyperslab_of(mapping->part);
    *axis = target.axis;
    if (H5Sget_select_type(mapping->part) == H5S_SEL_ALL) {
        rc_hdf5_close(mapping->part);
        mapping->part = H5Screate_simple(rank, extent, NULL);
    } else if (H5Sget_simple_extent_ndims(mapping->part) != rank ||
               H5Sset_extent_simple(mapping->part, rank, extent, NULL) < 0) {
        return unlike;
    }
    if (target.axis >= 0 && part.axis >= 0) {
        hsize_t slices = slices_within(&part, extent[part.axis]);
        if (!select_slices(mapping->part, part, slices) ||
            !select_slices(mapping->target, target, slices))
            return unlike;
    }
    hssize_t points = H5Sget_select_npoints(mapping->part);
    return points >= 0 && points == H5Sget_select_npoints(mapping->target) &&
                   H5Sselect_valid(mapping->part) > 0
               ? NULL
               : unlike;
}

/* Sets the rows around it. Returns the elements of a row if it has all of each; otherwise 0. */
static hsize_t whole_rows(hid_t space, int64_t *first, int64_t *end) {
    hsize_t least[H5S_MAX_RANK] = {0}, most[H5S_MAX_RANK] = {0}, extent[H5S_MAX_RANK], row = 1;
    H5Sget_select_bounds(space, least, most);
    *first = (int64_t)least[0];
    *end = (int64_t)most[0] + 1;
    for (int axis = H5Sget_simple_extent_dims(space, extent, NULL); axis-- > 1;)
        row *= extent[axis];
    return (hsize_t)H5Sget_select_npoints(space) == row * (hsize_t)(*end - *first) ? row : 0;
}

void rc_mapping_measure(rc_mapping *mapping) {
    int64_t first, end;
    hsize_t row = whole_rows(mapping->target, &mapping->first_row, &mapping->end_row);
    bool is_plain = whole_rows(mapping->part, &first, &end) == row && row && mapping->type < 0;
    mapping->source_row = is_plain ? first : -1;
}

hid_t rc_selection_cut(hid_t space, int64_t first, int64_t end) {
    hsize_t start[H5S_MAX_RANK] = {(hsize_t)first}, extent[H5S_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(space, extent, NULL);
    extent[0] = (hsize_t)(end - first);
    hid_t part = H5Scopy(space);
    if (H5Sselect_hyperslab(part, H5S_SELECT_AND, start, NULL, extent, NULL) >= 0 &&
        (H5Sget_select_npoints(part) == 0 ||
         H5Sselect_adjust(part, (hssize_t[H5S_MAX_RANK]){first}) >= 0) &&
        H5Sset_extent_simple(part, rank, extent, NULL) >= 0)
        return part;
    rc_hdf5_close(part);
    return H5I_INVALID_HID;
}

size_t rc_selection_count(hid_t space, int64_t row) {
    hyperslab p = hyperslab_of(space);
    hsize_t rows = p.count[0] * p.block[0];
    if (rows == 0) { /* it is no regular pattern */
        hid_t part = row > 0 ? rc_selection_cut(space, 0, row) : H5I_INVALID_HID;
        size_t count = part < 0 ? 0 : (size_t)H5Sget_select_npoints(part);
        rc_hdf5_close(part);
        return count;
    }
    p.axis = 0;
    p.stride[0] = p.count[0] > 1 ? p.stride[0] : p.block[0];
    hsize_t before = slices_within(&p, (hsize_t)row);
    return (size_t)H5Sget_select_npoints(space) / rows * (before < rows ? before : rows);
}

int64_t rc_selection_row(hid_t space, size_t element) {
    int64_t first, end;
    hsize_t row = whole_rows(space, &first, &end);
    if (row)
        return first + (int64_t)(element / row);
    while (end - first > 1) {
        int64_t middle = (first + end) / 2;
        *(rc_selection_count(space, middle) <= element ? &first : &end) = middle;
    }
    return first;
}
