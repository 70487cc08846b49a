#include "daemon/spec/parser/stages.h"

#include "daemon/spec/parser/images.h"

typedef struct base_list {
    int32_t streams[RC_MAX_STREAMS];
    int32_t count;
} base_list;

static int32_t add_base(base_list *bases, int32_t stream) {
    for (int32_t i = 0; i < bases->count; i++)
        if (bases->streams[i] == stream)
            return i;
    bases->streams[bases->count] = stream;
    return bases->count++;
}

static rc_relative_spec read_relative(rc_reader *reader, rc_value map, rc_stream_uses *uses,
                                      base_list *bases) {
    rc_read_map(reader, map, RC_WORDS("to", "mode", "columns"));
    rc_value list = rc_read_required(reader, map, "to");
    size_t count = rc_read_list_up_to(reader, list, RC_MAX_STREAMS);
    int32_t *to = rc_reader_array(reader, count, sizeof *to);
    for (size_t i = 0; to && i < count; i++) {
        int32_t stream = rc_read_stream_use(reader, rc_read_item(reader, list, i), uses);
        to[i] = stream < 0 ? 0 : add_base(bases, stream);
    }
    rc_relative_spec relative = {.to = to, .to_count = (int32_t)count, .line = map.line};
    relative.mode = RC_RELATIVE_SUBTRACT + rc_read_choice(reader, rc_read_key(reader, map, "mode"),
                                                          rc_relative_names + 1, 0);
    relative.columns = rc_read_columns(reader, rc_read_key(reader, map, "columns"));
    return relative;
}

static void read_relatives(rc_reader *reader, rc_value list, rc_stream_uses *uses,
                           rc_stages_spec *stages) {
    base_list bases = {.count = 0};
    size_t count = rc_read_list_up_to(reader, list, RC_MAX_STAGE_ENTRIES);
    rc_relative_spec *entries = rc_reader_array(reader, count, sizeof *entries);
    for (size_t i = 0; entries && i < count; i++)
        entries[i] = read_relative(reader, rc_read_item(reader, list, i), uses, &bases);
    int32_t *streams = rc_reader_array(reader, (size_t)bases.count, sizeof *streams);
    if (streams)
        memcpy(streams, bases.streams, bases.count * sizeof *streams);
    stages->relative = entries;
    stages->relative_count = (int32_t)count;
    stages->bases = streams;
    stages->base_count = bases.count;
}

/* The spec alone does not tell whether the output is an image. */
static void check_mode(rc_reader *reader, rc_value value) {
    const char *word =
        rc_value_is_map(value) || rc_value_is_list(value) ? NULL : rc_read_text(reader, value);
    if (word && rc_find_word(rc_scaling_names, word) < 0)
        rc_reader_fail(
            reader, value,
            "normalize must be mean_std, min_max or quantile for numbers, and one of unit, "
            "signed, imagenet or {mean, std} for an image, not '%.50s'",
            word);
}

static rc_normalize_spec read_normalize(rc_reader *reader, rc_value value) {
    rc_value mode = value;
    if (rc_value_is_map(value)) {
        rc_read_map(reader, value, RC_WORDS("mode", "columns", "eps", "clip"));
        mode = rc_read_required(reader, value, "mode");
    }
    check_mode(reader, value);
    rc_normalize_spec normalize = {.line = value.line};
    normalize.mode = rc_read_choice(reader, mode, rc_scaling_names, 0);
    normalize.columns = rc_read_columns(reader, rc_read_key(reader, value, "columns"));
    normalize.eps =
        rc_read_number(reader, rc_read_key(reader, value, "eps"), 0, 1e30, RC_DEFAULT_EPS);
    normalize.clip = rc_read_bool(reader, rc_read_key(reader, value, "clip"), false);
    if (normalize.clip && normalize.mode == RC_SCALING_MEAN_STD)
        rc_reader_fail(reader, value, "clip bounds min_max and quantile; mean_std has no bounds");
    return normalize;
}

rc_stages_spec rc_read_stages(rc_reader *reader, rc_value map, rc_stream_uses *uses) {
    rc_stages_spec stages = {0};
    read_relatives(reader, rc_read_key(reader, map, "relative"), uses, &stages);
    int rotation = rc_read_choice(reader, rc_read_key(reader, map, "rotation"),
                                  rc_kind_names + RC_KIND_QUAT_XYZW, -1);
    stages.rotation = rotation < 0 ? RC_KIND_PLAIN : RC_KIND_QUAT_XYZW + rotation;
    stages.pad_to =
        (int32_t)rc_read_integer(reader, rc_read_key(reader, map, "pad_to"), 1, RC_MAX_COLUMNS, 0);

    rc_value list = rc_read_key(reader, map, "normalize");
    size_t count = rc_normalize_is_for_images(reader, list)
                       ? 0
                       : rc_read_list_up_to(reader, list, RC_MAX_STAGE_ENTRIES);
    rc_normalize_spec *entries = rc_reader_array(reader, count, sizeof *entries);
    for (size_t i = 0; entries && i < count; i++)
        entries[i] = read_normalize(reader, rc_read_item(reader, list, i));
    stages.normalize = entries;
    stages.normalize_count = (int32_t)count;
    return stages;
}
