#include "daemon/spec/sections.h"

static const char *parse_bound(const char *text, int64_t *bound, bool *given) {
    char *rest;
    *bound = strtoll(text, &rest, 10);
    *given = rest != text;
    return rest + strspn(rest, " ");
}

rc_column_range rc_read_column_range(rc_reader *reader, rc_value value, const char *text) {
    rc_column_range range = {0};
    if (!text)
        return range;
    bool has_start, has_stop = false;
    const char *rest = parse_bound(text, &range.start, &has_start);
    range.is_index = *rest != ':';
    if (!range.is_index)
        rest = parse_bound(rest + 1, &range.stop, &has_stop);
    range.to_end = !has_stop;
    if (*rest || (range.is_index && !has_start))
        rc_reader_fail(reader, value,
                       "%s must be an index, a slice such as \"0:7\" or a list of those, not "
                       "'%.100s'",
                       value.key, text);
    return range;
}

rc_columns rc_read_columns(rc_reader *reader, rc_value value) {
    size_t count = rc_read_list(reader, value);
    rc_column_range *ranges = rc_reader_array(reader, count, sizeof *ranges);
    for (size_t i = 0; ranges && i < count; i++) {
        rc_value item = rc_read_item(reader, value, i);
        ranges[i] = rc_read_column_range(reader, item, rc_read_text(reader, item));
    }
    return (rc_columns){ranges, count, value.line};
}

bool rc_column_range_resolve(rc_column_range range, int64_t width, int64_t *start, int64_t *stop) {
    *start = range.start < 0 ? range.start + width : range.start;
    if (*start < 0 || *start >= width)
        return false;
    *stop = range.is_index ? *start + 1
            : range.to_end ? width
                           : range.stop + (range.stop < 0 ? width : 0);
    return *stop > *start && *stop <= width;
}
