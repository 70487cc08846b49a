#include "daemon/spec/sections.h"

rc_kinds_spec rc_read_kinds(rc_reader *reader, rc_value map) {
    if (map.node)
        rc_reader_fail(reader, map, "this version does not support 'kinds'");
    return (rc_kinds_spec){0};
}
