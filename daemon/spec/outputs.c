/* Outputs, with their windows. */
#include "daemon/spec/sections.h"

static int32_t read_step(rc_reader *reader, rc_value value, int32_t fallback) {
    return (int32_t)rc_read_integer(reader, value, -RC_MAX_STEP_DISTANCE, RC_MAX_STEP_DISTANCE,
                                    fallback);
}

static void read_step_range(rc_reader *reader, rc_value map, rc_output_spec *output) {
    rc_read_map(reader, map, RC_WORDS("start", "count", "stride"));
    int64_t start = read_step(reader, rc_read_key(reader, map, "start"), 0);
    int64_t count =
        rc_read_integer(reader, rc_read_required(reader, map, "count"), 1, RC_MAX_STEPS, 1);
    int64_t stride = read_step(reader, rc_read_key(reader, map, "stride"), 1);
    if (stride == 0)
        rc_reader_fail(reader, map, "stride must not be 0");
    if (llabs(start + (count - 1) * stride) > RC_MAX_STEP_DISTANCE)
        rc_reader_fail(reader, map, "a step may be at most %d from its anchor",
                       RC_MAX_STEP_DISTANCE);
    int32_t *steps = rc_reader_array(reader, (size_t)count, sizeof *steps);
    for (int64_t i = 0; steps && i < count; i++)
        steps[i] = (int32_t)(start + i * stride);
    output->steps = steps;
    output->step_count = (int32_t)count;
}

static void read_steps(rc_reader *reader, rc_value value, rc_output_spec *output) {
    output->has_steps = value.node != NULL;
    if (rc_value_is_map(value)) {
        read_step_range(reader, value, output);
        return;
    }
    /* `steps: 16` could mean sixteen steps, or the sixteenth. */
    if (value.node && !rc_value_is_list(value))
        rc_reader_fail(reader, value,
                       "steps must be a list of offsets such as [-1, 0], or a range such as "
                       "{count: 16}");
    size_t count = value.node ? rc_read_list_up_to(reader, value, RC_MAX_STEPS) : 1;
    int32_t *steps = rc_reader_array(reader, count, sizeof *steps);
    for (size_t i = 0; steps && i < count; i++)
        steps[i] = read_step(reader, rc_read_item(reader, value, i), 0);
    output->steps = steps;
    output->step_count = (int32_t)count;
}

static void read_from(rc_reader *reader, rc_value value, rc_stream_uses *uses,
                      rc_output_spec *output) {
    size_t count = rc_read_list_up_to(reader, value, RC_MAX_STREAMS);
    int32_t *from = rc_reader_array(reader, count, sizeof *from);
    for (size_t i = 0; from && i < count; i++)
        from[i] = rc_read_stream_use(reader, rc_read_item(reader, value, i), uses);
    output->from = from;
    output->from_count = (int32_t)count;
    output->from_list = rc_value_is_list(value);
}

static rc_output_spec read_output(rc_reader *reader, rc_value map, rc_stream_uses *uses) {
    static const rc_dtype dtypes[] = {RC_FLOAT32, RC_FLOAT16, RC_BFLOAT16, RC_FLOAT64, RC_UINT8};
    reader->line = map.line;
    rc_output_spec output = {.name = rc_reader_join(reader, map.key, ""), .line = map.line};
    rc_read_map(reader, map,
                RC_WORDS("from", "steps", "hz", "pad", "mask", "dtype", "relative", "rotation",
                         "normalize", "pad_to", "flip_vertical", "crop", "resize", "jitter", "axes",
                         "ops"));
    read_from(reader, rc_read_required(reader, map, "from"), uses, &output);
    read_steps(reader, rc_read_key(reader, map, "steps"), &output);
    output.hz = rc_read_rate(reader, rc_read_key(reader, map, "hz"));
    output.pad_zero =
        rc_read_choice(reader, rc_read_key(reader, map, "pad"), RC_WORDS("edge", "zero"), 0);
    rc_value mask = rc_read_key(reader, map, "mask");
    if (rc_read_bool(reader, mask, output.has_steps))
        output.mask_name = rc_reader_join(reader, map.key, RC_MASK_SUFFIX);
    output.declines_mask = mask.node && !output.mask_name;
    int dtype = rc_read_choice(reader, rc_read_key(reader, map, "dtype"),
                               RC_WORDS("float32", "float16", "bfloat16", "float64", "uint8"), -1);
    output.dtype = dtype < 0 ? -1 : (int)dtypes[dtype];
    output.stages = rc_read_stages(reader, map, uses);
    output.ops = rc_read_ops(reader, rc_read_key(reader, map, "ops"), output.step_count);
    output.image = rc_read_image(reader, map);
    for (int32_t i = 0; !reader->failed && output.image.key && i < output.from_count; i++)
        uses->has_image_stages[output.from[i]] = true;
    return output;
}

bool rc_is_batch_index_name(const char *name) {
    return rc_find_word(RC_WORDS(RC_EPISODE_INDEX_NAME, RC_FRAME_INDEX_NAME, RC_TIMESTAMP_NAME),
                        name) >= 0;
}

static void check_name(rc_reader *reader, const rc_output_spec *output) {
    rc_value at = {.line = output->line};
    if (rc_is_batch_index_name(output->name))
        rc_reader_fail(reader, at, "every batch holds '%s'; give this output another name",
                       output->name);
    for (int32_t i = 0; i < reader->spec->output_count; i++) {
        const rc_output_spec *other = &reader->spec->outputs[i];
        if (other->mask_name && strcmp(output->name, other->mask_name) == 0)
            rc_reader_fail(reader, at, "'%s' is the mask of '%s'; give this output another name",
                           output->name, other->name);
    }
}

static void read_complete(rc_reader *reader, rc_value value, rc_output_spec *outputs,
                          size_t count) {
    if (!rc_value_is_list(value)) {
        bool all = rc_read_bool(reader, value, false);
        for (size_t i = 0; i < count; i++)
            outputs[i].is_complete = all;
        return;
    }
    for (size_t i = 0, listed = rc_read_list(reader, value); i < listed; i++) {
        rc_value item = rc_read_item(reader, value, i);
        const char *name = rc_read_text(reader, item);
        rc_output_spec *output = outputs;
        while (name && output < outputs + count && strcmp(output->name, name) != 0)
            output++;
        if (output < outputs + count)
            output->is_complete = true;
        else
            rc_reader_fail(reader, item, "complete lists '%.100s', which is no output", name);
    }
}

void rc_read_outputs(rc_reader *reader, rc_value map, rc_value complete, rc_stream_uses *uses) {
    size_t count = rc_read_map(reader, map, NULL);
    if (count < 1 || count > RC_MAX_OUTPUTS)
        rc_reader_fail(reader, map, "a spec has from 1 to %d outputs", RC_MAX_OUTPUTS);
    rc_output_spec *outputs = rc_reader_array(reader, count, sizeof *outputs);
    if (!outputs)
        return;
    for (size_t i = 0; i < count; i++)
        outputs[i] = read_output(reader, rc_read_entry(reader, map, i), uses);
    reader->spec->outputs = outputs;
    reader->spec->output_count = (int32_t)count;
    for (size_t i = 0; i < count && !reader->failed; i++)
        check_name(reader, &outputs[i]);
    read_complete(reader, complete, outputs, count);
}
