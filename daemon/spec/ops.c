/* An output's `ops`. */
#include "daemon/spec/ops.h"
#include "daemon/spec/sections.h"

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

static void read_key(rc_reader *reader, rc_value map, const rc_op_key *key, rc_op_spec *op) {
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
        read_key(reader, map, &keys[i], &op);
    return op;
}

rc_ops_spec rc_read_ops(rc_reader *reader, rc_value list, int32_t steps) {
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
