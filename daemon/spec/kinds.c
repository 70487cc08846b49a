#include "daemon/spec/sections.h"

const char *const rc_kind_names[] = {"plain",     "discrete",    "increment", "angle",
                                     "angle_deg", "pose_matrix", "quat",      "quat_xyzw",
                                     "quat_wxyz", "rotvec",      "euler_xyz", "euler_xyz_deg",
                                     "matrix",    "rot6d",       NULL};

rc_kinds_spec rc_read_kinds(rc_reader *reader, rc_value map) {
    size_t count = rc_read_map(reader, map, NULL);
    rc_kind_spec *entries = rc_reader_array(reader, count, sizeof *entries);
    for (size_t i = 0; entries && i < count; i++) {
        rc_value entry = rc_read_entry(reader, map, i), key = entry;
        key.key = "a key of kinds";
        entries[i].columns = rc_read_column_range(reader, key, entry.key);
        entries[i].line = entry.line;
        if (!entry.node)
            rc_reader_fail(reader, entry, "the columns %s have no kind", entry.key);
        entry.key = "a kind";
        entries[i].kind = rc_read_choice(reader, entry, rc_kind_names, 0);
    }
    return (rc_kinds_spec){entries, count};
}
