#include "daemon/spec/columns.h"

const char *const rc_kind_names[] = {"plain",     "discrete",    "increment", "angle",
                                     "angle_deg", "pose_matrix", "quat",      "quat_xyzw",
                                     "quat_wxyz", "rotvec",      "euler_xyz", "euler_xyz_deg",
                                     "matrix",    "rot6d",       NULL};

bool rc_column_range_resolve(rc_column_range range, int64_t width, int64_t *start, int64_t *stop) {
    *start = range.start < 0 ? range.start + width : range.start;
    if (*start < 0 || *start >= width)
        return false;
    *stop = range.is_index ? *start + 1
            : range.to_end ? width
                           : range.stop + (range.stop < 0 ? width : 0);
    return *stop > *start && *stop <= width;
}
