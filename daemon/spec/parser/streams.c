#include "daemon/spec/parser/streams.h"

#include <math.h>

static const double longest_seconds = 1e9;

static const char *without_slash(const char *path) {
    return path ? path + strspn(path, "/") : NULL;
}

const char *rc_read_path(rc_reader *reader, rc_value value) {
    return without_slash(rc_read_text(reader, value));
}

double rc_read_rate(rc_reader *reader, rc_value value) {
    return rc_read_number(reader, value, RC_MIN_HZ, RC_MAX_HZ, 0);
}

static const char *parse_bound(const char *text, int64_t *bound, bool *given) {
    char *rest;
    *bound = strtoll(text, &rest, 10);
    *given = rest != text;
    return rest + strspn(rest, " ");
}

/* `text` is the range as written at `value`, or NULL after a fault. */
static rc_column_range read_range(rc_reader *reader, rc_value value, const char *text) {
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
        ranges[i] = read_range(reader, item, rc_read_text(reader, item));
    }
    return (rc_columns){ranges, count, value.line};
}

static rc_kinds_spec read_kinds(rc_reader *reader, rc_value map) {
    size_t count = rc_read_map(reader, map, NULL);
    rc_kind_spec *entries = rc_reader_array(reader, count, sizeof *entries);
    for (size_t i = 0; entries && i < count; i++) {
        rc_value entry = rc_read_entry(reader, map, i), key = entry;
        key.key = "a key of kinds";
        entries[i].columns = read_range(reader, key, entry.key);
        entries[i].line = entry.line;
        if (!entry.node)
            rc_reader_fail(reader, entry, "the columns %s have no kind", entry.key);
        entry.key = "a kind";
        entries[i].kind = rc_read_choice(reader, entry, rc_kind_names, 0);
    }
    return (rc_kinds_spec){entries, count};
}

rc_doubts rc_read_doubts(rc_reader *reader, rc_value list) {
    rc_doubts doubts = 0;
    for (size_t i = 0, count = rc_read_list(reader, list); i < count; i++)
        doubts |=
            rc_doubt_bit(rc_read_choice(reader, rc_read_item(reader, list, i), rc_doubt_names, 0));
    return doubts;
}

static const rc_time_spec *read_time(rc_reader *reader, rc_value value) {
    rc_time_spec *time = value.node ? rc_reader_array(reader, 1, sizeof *time) : NULL;
    if (!time)
        return NULL;
    time->line = value.line;
    if (!rc_value_is_map(value)) {
        time->path = rc_read_path(reader, value);
        return time;
    }
    rc_read_map(reader, value, RC_WORDS("path", "unit", "column", "nanos"));
    time->path = rc_read_path(reader, rc_read_required(reader, value, "path"));
    time->nanos = rc_read_path(reader, rc_read_key(reader, value, "nanos"));
    time->column = rc_read_columns(reader, rc_read_key(reader, value, "column"));
    int unit = rc_read_choice(reader, rc_read_key(reader, value, "unit"), rc_time_unit_names, -1);
    time->per_second = unit < 0 ? 0 : rc_time_units_per_second[unit];
    return time;
}

rc_clock_spec rc_read_clock(rc_reader *reader, rc_value map, rc_clock_spec fallback) {
    rc_value hz = rc_read_key(reader, map, "hz");
    rc_clock_spec clock = {read_time(reader, rc_read_key(reader, map, "time")),
                           rc_read_rate(reader, hz)};
    if (clock.time && hz.node)
        rc_reader_fail(reader, hz,
                       "'hz' and 'time' both say when the rows were recorded; keep one. To "
                       "resample, write anchors: {hz: %g}",
                       clock.hz);
    return clock.time || hz.node ? clock : fallback;
}

static void read_source(rc_reader *reader, rc_value map, rc_source_spec *source) {
    rc_value path = rc_read_key(reader, map, "path"), list = rc_read_key(reader, map, "fields");
    if (path.node)
        source->path = rc_read_path(reader, path);
    source->field_count = rc_read_list(reader, list);
    const char **fields = rc_reader_array(reader, source->field_count, sizeof *fields);
    for (size_t i = 0; fields && i < source->field_count; i++)
        fields[i] = rc_read_path(reader, rc_read_item(reader, list, i));
    source->fields = fields;
    source->columns = rc_read_columns(reader, rc_read_key(reader, map, "columns"));
    source->constant =
        RC_CONSTANT_WHOLE + rc_read_choice(reader, rc_read_key(reader, map, "constant"),
                                           rc_constant_names + RC_CONSTANT_WHOLE, -1);
}

static double read_max_gap(rc_reader *reader, rc_value value) {
    bool is_word = !rc_value_is_map(value) && !rc_value_is_list(value);
    const char *text = is_word ? rc_read_text(reader, value) : NULL;
    if (text && strcmp(text, "unlimited") == 0)
        return INFINITY;
    value.key = "max_gap, unless it is `unlimited`,";
    return rc_read_number(reader, value, 1e-9, longest_seconds, 0);
}

static void read_image(rc_reader *reader, rc_value value, rc_stream_spec *stream) {
    if (!rc_value_is_map(value)) {
        stream->image =
            RC_IMAGE_HWC + rc_read_choice(reader, value, rc_image_kind_names + RC_IMAGE_HWC, -1);
        return;
    }
    rc_read_map(reader, value, RC_WORDS("shape"));
    rc_value shape = rc_read_required(reader, value, "shape");
    if (!rc_value_is_list(shape) || rc_read_list(reader, shape) != 3)
        rc_reader_fail(reader, shape, "shape must be [height, width, channels]");
    for (size_t axis = 0; !reader->failed && axis < 3; axis++)
        stream->image_shape[axis] = (int32_t)rc_read_integer(
            reader, rc_read_item(reader, shape, axis), 1, RC_MAX_IMAGE_SIDE, 1);
    stream->image = RC_IMAGE_HWC;
}

static rc_stream_spec read_stream(rc_reader *reader, rc_value map) {
    rc_read_map(reader, map,
                RC_WORDS("path", "columns", "time", "hz", "latency", "interp", "max_gap",
                         "tolerance", "unsorted", "channels", "kinds", "fields", "constant",
                         "latched", "image", "accept"));
    rc_stream_spec stream =
        rc_plain_stream(without_slash(rc_reader_join(reader, map.key, "")), map.line);
    read_source(reader, map, &stream.source);
    stream.clock_key = rc_first_key(
        reader, map,
        RC_WORDS("time", "hz", "latency", "interp", "max_gap", "tolerance", "unsorted", "latched"));
    if (stream.clock_key && stream.source.constant != RC_CONSTANT_DEFAULT)
        rc_reader_fail(reader, map, RC_CONSTANT_TAKES_NO, map.key, stream.clock_key);
    stream.clock = rc_read_clock(reader, map, stream.clock);
    stream.latency = rc_read_number(reader, rc_read_key(reader, map, "latency"), -longest_seconds,
                                    longest_seconds, 0);
    stream.max_gap = read_max_gap(reader, rc_read_key(reader, map, "max_gap"));
    stream.tolerance = rc_read_number(reader, rc_read_key(reader, map, "tolerance"), 0,
                                      longest_seconds, stream.tolerance);
    stream.interp =
        rc_read_choice(reader, rc_read_key(reader, map, "interp"), rc_interp_names, stream.interp);
    stream.sort =
        rc_read_choice(reader, rc_read_key(reader, map, "unsorted"), RC_WORDS("error", "sort"), 0);
    stream.kinds = read_kinds(reader, rc_read_key(reader, map, "kinds"));
    stream.bgr =
        rc_read_choice(reader, rc_read_key(reader, map, "channels"), RC_WORDS("rgb", "bgr"), 0);
    stream.latched = rc_read_bool(reader, rc_read_key(reader, map, "latched"), false);
    stream.accept = rc_read_doubts(reader, rc_read_key(reader, map, "accept"));
    read_image(reader, rc_read_key(reader, map, "image"), &stream);
    return stream;
}

static int compare_names(const void *a, const void *b) {
    return strcmp((*(const rc_stream_spec *const *)a)->name,
                  (*(const rc_stream_spec *const *)b)->name);
}

static const rc_stream_spec *find_stream(rc_stream_list list, const char *name) {
    const rc_stream_spec *wanted = &(rc_stream_spec){.name = name};
    const rc_stream_spec *const *found =
        list.count
            ? bsearch(&wanted, list.by_name, list.count, sizeof(rc_stream_spec *), compare_names)
            : NULL;
    return found ? *found : NULL;
}

static int32_t find_use(const rc_stream_uses *uses, const char *name) {
    for (int32_t i = 0; i < uses->count; i++)
        if (strcmp(uses->names[i], name) == 0)
            return i;
    return -1;
}

static const rc_stream_spec *first_unused(rc_stream_list list, const rc_stream_uses *uses) {
    bool used[RC_MAX_KEYS] = {false};
    for (int32_t i = 0; i < uses->count; i++) {
        const rc_stream_spec *found = find_stream(list, uses->names[i]);
        if (found)
            used[found - list.streams] = true;
    }
    for (size_t i = 0; i < list.count; i++)
        if (!used[i])
            return &list.streams[i];
    return NULL;
}

rc_stream_list rc_read_streams(rc_reader *reader, rc_value map, const rc_stream_uses *uses) {
    size_t count = rc_read_map(reader, map, NULL);
    rc_stream_spec *streams = rc_reader_array(reader, count, sizeof *streams);
    const rc_stream_spec **by_name = rc_reader_array(reader, count, sizeof(rc_stream_spec *));
    for (size_t i = 0; by_name && i < count; i++) {
        streams[i] = read_stream(reader, rc_read_entry(reader, map, i));
        by_name[i] = &streams[i];
    }
    if (!by_name || reader->failed || count == 0)
        return (rc_stream_list){0};
    qsort(by_name, count, sizeof(rc_stream_spec *), compare_names);
    for (size_t i = 1; i < count; i++) {
        const rc_stream_spec *later = by_name[by_name[i] > by_name[i - 1] ? i : i - 1];
        if (compare_names(&by_name[i - 1], &by_name[i]) == 0)
            rc_reader_fail(reader, (rc_value){.line = later->line},
                           "the stream '%s' is described twice", later->name);
    }
    rc_stream_list list = {streams, by_name, count};
    if (!reader->spec->unused)
        reader->spec->unused = first_unused(list, uses);
    return list;
}

int32_t rc_read_stream_use(rc_reader *reader, rc_value name, rc_stream_uses *uses) {
    const char *path = rc_read_path(reader, name);
    if (!path)
        return -1;
    int32_t known = find_use(uses, path);
    if (known >= 0)
        return known;
    if (uses->count == RC_MAX_STREAMS) {
        rc_reader_fail(reader, name, "a spec may use at most %d streams", RC_MAX_STREAMS);
        return -1;
    }
    uses->names[uses->count] = path;
    uses->lines[uses->count] = name.line;
    return uses->count++;
}

static rc_stream_spec with_clock(rc_stream_spec stream, rc_clock_spec fallback) {
    if (!stream.clock.time && stream.clock.hz == 0)
        stream.clock = fallback;
    return stream;
}

void rc_resolve_streams(rc_reader *reader, const rc_stream_uses *uses, rc_stream_list own,
                        rc_stream_list common, rc_item_spec *item) {
    rc_stream_spec *all = rc_reader_array(reader, own.count + common.count, sizeof *all);
    for (size_t i = 0; all && i < own.count + common.count; i++) {
        const rc_stream_spec *stream =
            i < own.count ? &own.streams[i] : &common.streams[i - own.count];
        if (i < own.count || !find_stream(own, stream->name))
            all[item->described_count++] = with_clock(*stream, item->clock);
    }
    rc_stream_spec *streams = rc_reader_array(reader, (size_t)uses->count, sizeof *streams);
    for (int32_t i = 0; streams && i < uses->count; i++) {
        const rc_stream_spec *found = find_stream(own, uses->names[i]);
        found = found ? found : find_stream(common, uses->names[i]);
        streams[i] = with_clock(found ? *found : rc_plain_stream(uses->names[i], uses->lines[i]),
                                item->clock);
        streams[i].has_image_stages = uses->has_image_stages[i];
    }
    item->streams = streams;
    item->described = all;
}
