#include "daemon/spec/parser/outputs.h"

#include "daemon/spec/parser/images.h"
#include "daemon/spec/parser/stages.h"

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

static rc_array_spec read_array(rc_reader *reader, rc_value map) {
    if (!map.node)
        return (rc_array_spec){0};
    if (!rc_value_is_map(map))
        rc_reader_fail(reader, map, "%s must name an array in HDF5, as {file: FILE, path: PATH}",
                       map.key);
    rc_read_map(reader, map, RC_WORDS("file", "path"));
    rc_array_spec array = {.key = rc_reader_join(reader, map.key, ""), .line = map.line};
    array.file = rc_read_text(reader, rc_read_required(reader, map, "file"));
    array.path = rc_read_path(reader, rc_read_required(reader, map, "path"));
    return array;
}

static void read_op_key(rc_reader *reader, rc_value map, const rc_op_key *key, rc_op_spec *op) {
    rc_value value = (key->required ? rc_read_required : rc_read_key)(reader, map, key->name);
    rc_op_field field = key->field;
    if (field == RC_FIELD_NUMBER_OR_OTHER)
        field = rc_value_is_map(value) ? RC_FIELD_OTHER : RC_FIELD_NUMBER;
    if (field == RC_FIELD_NUMBER)
        op->number = (float)rc_read_number(reader, value, key->least, key->most, key->fallback);
    else if (field == RC_FIELD_HEADS)
        op->heads = (int32_t)rc_read_integer(reader, value, (int64_t)key->least, (int64_t)key->most,
                                             (int64_t)key->fallback);
    else if (field == RC_FIELD_ACTIVATION)
        op->activation = rc_read_choice(reader, value, rc_activation_names, RC_ACTIVATION_NONE);
    else
        op->arrays[field] = read_array(reader, value);
}

static rc_op_spec read_op(rc_reader *reader, rc_value map) {
    const char *names[RC_MAX_TABLE_OPS + 1] = {0}, *key_names[1 + RC_MAX_OP_KEYS + 1] = {"op"};
    for (int32_t row = 0; rc_op_at(row); row++)
        names[row] = rc_op_at(row)->name;
    if (!rc_value_is_map(map))
        rc_reader_fail(reader, map, "each of the ops must be a mapping, such as {op: softmax}");
    rc_op_spec op = {.line = map.line};
    op.op = rc_read_choice(reader, rc_read_required(reader, map, "op"), names, 0);
    const rc_op_key *keys = rc_op_at(op.op)->keys;
    for (int i = 0; i < RC_MAX_OP_KEYS; i++)
        key_names[1 + i] = keys[i].name;
    rc_read_map(reader, map, key_names);
    for (int i = 0; i < RC_MAX_OP_KEYS && keys[i].name; i++)
        read_op_key(reader, map, &keys[i], &op);
    return op;
}

static rc_ops_spec read_ops(rc_reader *reader, rc_value list, int32_t steps) {
    size_t count = rc_read_list_up_to(reader, list, RC_MAX_OPS);
    rc_op_spec *ops = rc_reader_array(reader, count, sizeof *ops);
    for (size_t i = 0; ops && i < count; i++) {
        rc_value map = rc_read_item(reader, list, i);
        ops[i] = read_op(reader, map);
        if (rc_op_at(ops[i].op)->attends && steps > RC_MAX_ATTENTION_STEPS)
            rc_reader_fail(reader, map, "attention takes at most %d steps", RC_MAX_ATTENTION_STEPS);
    }
    return (rc_ops_spec){ops, (int32_t)count};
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
    output.ops = read_ops(reader, rc_read_key(reader, map, "ops"), output.step_count);
    output.image = rc_read_image(reader, map);
    for (int32_t i = 0; !reader->failed && output.image.key && i < output.from_count; i++)
        uses->has_image_stages[output.from[i]] = true;
    return output;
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
